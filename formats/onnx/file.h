// An ONNX file as it is written: nodes that name their values, in the forms of the file's opset.
#ifndef TINYRT_FORMATS_ONNX_FILE_H_
#define TINYRT_FORMATS_ONNX_FILE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "common/attributes.h"
#include "formats/metadata.h"
#include "formats/network.h"
#include "tinyrt/model.h"

namespace tinyrt::onnx {

inline constexpr size_t kMaxNodes = 100'000;
// The last opset whose changes ops/ and Upgrade() have been checked against.
inline constexpr int64_t kNewestOpset = 29;

struct FileNode {
  std::string name;
  std::string type;                 // With its domain in front, unless that is ONNX's own.
  std::vector<std::string> inputs;  // Empty for one that is left out.
  std::vector<std::string> outputs;
  Attributes attributes = {};
  std::optional<Tensor> value = {};  // The tensor attribute named "value".

  std::string Title() const { return Cat(name, " (", type, ")"); }
};

struct FileTensor {
  std::string name;
  Tensor tensor;
  bool initializer = false;  // False if it comes from a Constant node.
};

struct File {
  int64_t opset = 0;
  std::string producer;
  bool only_weights_are_initializers = false;  // True for a file as tinyrt wrote it.
  FileMetadata metadata;                       // Includes the "tinyrt." properties.
  std::vector<TensorInfo> inputs;              // Their element types may be any of ONNX's.
  std::vector<TensorInfo> outputs;
  std::vector<FileTensor> tensors;  // Floats of any width are float32.
  std::vector<FileNode> nodes;
  std::set<std::string> unsupported_ops;  // The attributes of these ops' nodes are not read.
};

// External data must be in the folder of `path`. Without a path it is refused.
absl::StatusOr<File> Parse(std::string_view bytes, const std::filesystem::path& path);

// Sorts the nodes topologically, keeping the file's order if that is already valid. Refuses cycles,
// and names that are defined twice or not at all.
absl::Status Sort(File& file);

// Whether Upgrade() turns this op into others.
bool IsReplaced(std::string_view type);
// Rewrites the nodes from the file's opset to the forms that ops/ implements. Floats become float32
// inside the graph; the model's inputs and outputs keep their types.
absl::Status Upgrade(File& file);

// The names of the tensors that training should change. Unless tinyrt wrote the file, they are
// guessed from how the nodes use them.
std::set<std::string> FindWeights(const File& file);

}  // namespace tinyrt::onnx

#endif  // TINYRT_FORMATS_ONNX_FILE_H_
