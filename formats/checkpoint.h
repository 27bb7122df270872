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

// The size limit for an ONNX file or a checkpoint.
inline constexpr uint64_t kMaxModelBytes = uint64_t{8} << 30;

// What is needed to resume a run. No random state is stored: the shuffle and the dropout masks are
// derived from the recipe's seed and the step.
struct TrainingState {
  Recipe recipe;
  int64_t step = 0;
  int64_t examples = 0;  // The size of the training set, or 0 until one has been used.
  OptimizerState optimizer = {};
  std::optional<Network> loss = {};  // A custom loss, if the user gave one.
};

struct Checkpoint {
  Network network;
  std::optional<TrainingState> training;
};

absl::StatusOr<Checkpoint> ReadCheckpoint(std::string_view bytes);
absl::StatusOr<std::string> WriteCheckpoint(const Checkpoint& checkpoint);

}  // namespace tinyrt

#endif  // TINYRT_FORMATS_CHECKPOINT_H_
