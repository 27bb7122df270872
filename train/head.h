// A classifier's last layer.
#ifndef TINYRT_TRAIN_HEAD_H_
#define TINYRT_TRAIN_HEAD_H_

#include <cstdint>

#include "base/status.h"
#include "compiler/training.h"
#include "runtime/graph.h"
#include "tinyrt/trainer.h"

namespace tinyrt {

// `source` with a new head for `classes`. It shares the other weights.
absl::StatusOr<Graph> ReplaceHead(const Graph& source, int64_t classes, uint64_t seed);

// Finds the weights that a recipe speaks of.
absl::StatusOr<WeightRoles> AssignRoles(const Graph& source, const Recipe& recipe);

// Uniform from -bound up to `bound`.
Tensor RandomTensor(const Shape& shape, float bound, uint64_t key);

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_HEAD_H_
