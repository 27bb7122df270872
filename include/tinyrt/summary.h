// What a model file holds, also if tinyrt cannot run it. `tinyrt inspect` prints this.
#ifndef TINYRT_SUMMARY_H_
#define TINYRT_SUMMARY_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tinyrt/export.h"
#include "tinyrt/model.h"

namespace tinyrt {
inline namespace TINYRT_CXX_ABI {

struct LayerInfo {
  std::string name;
  std::string op;
  // The shape of the layer's first output, for a batch of 1 and 256 on any other free input axis.
  Shape shape = {kAnyShape};
  int64_t parameters = 0;
};

struct Summary {
  std::string format = {};  // For people: "ONNX, opset 17, from pytorch".
  std::vector<TensorInfo> inputs = {};
  std::vector<TensorInfo> outputs = {};
  Metadata metadata = {};
  std::vector<LayerInfo> layers = {};
  int64_t parameters = 0;
  // The peak memory of the nodes' outputs, for a batch of 1 and 256 on any other free input axis. 0
  // if the graph does not accept inputs of that shape.
  uint64_t activation_bytes = 0;
  std::vector<std::string> unsupported_ops = {};
  // Why loading or running the model would throw kUnsupported. Empty if it would not.
  std::string refusal = {};
};

// Throws only if the file is missing or damaged.
TINYRT_API Summary Inspect(const std::filesystem::path& path);

}  // namespace TINYRT_CXX_ABI
}  // namespace tinyrt

#endif  // TINYRT_SUMMARY_H_
