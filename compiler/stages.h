// Cuts a source graph where a shape depends on data, as after NonMaxSuppression. Each stage is
// planned when the one before it has run. Most graphs are one stage.
#ifndef TINYRT_COMPILER_STAGES_H_
#define TINYRT_COMPILER_STAGES_H_

#include <cstddef>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/graph.h"

namespace tinyrt {

// The first stage's inputs are the graph's, and the last one's outputs are the graph's.
struct Stage {
  std::vector<const Node*> nodes;
  ValueIds inputs;
  ValueIds outputs;
  std::vector<size_t> pinned;  // Indices of the inputs whose elements decide a shape.
};

std::vector<Stage> SplitIntoStages(const Graph& source);

// The typed graph of a stage, in which the pinned inputs are replaced by constants.
absl::StatusOr<Graph> SpecialiseStage(const Graph& source, const Stage& stage,
                                      std::span<const Tensor> inputs);

}  // namespace tinyrt

#endif  // TINYRT_COMPILER_STAGES_H_
