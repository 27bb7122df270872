// A checkpoint: a safetensors file with the weights, the graph as ONNX, and perhaps a training run.
// docs/checkpoints.md gives the format.
#ifndef TINYRT_FORMATS_CHECKPOINT_H_
#define TINYRT_FORMATS_CHECKPOINT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "compiler/training.h"
#include "formats/network.h"
#include "tinyrt/trainer.h"

namespace tinyrt {

// For a model file of either format.
inline constexpr uint64_t kMaxModelBytes = uint64_t{8} << 30;

// The shuffle and the dropout masks follow from these too.
struct TrainingState {
  Recipe recipe;
  int64_t step = 0;
  int64_t examples = 0;  // In the training set. 0 until one has been used.
  OptimizerState optimizer = {};
  std::optional<Network> loss = {};  // If it is the user's own.
};

struct Checkpoint {
  Network network;
  std::optional<TrainingState> training;
};

absl::StatusOr<Checkpoint> ReadCheckpoint(std::string_view bytes);
absl::StatusOr<std::string> WriteCheckpoint(const Checkpoint& checkpoint);

}  // namespace tinyrt

#endif  // TINYRT_FORMATS_CHECKPOINT_H_
