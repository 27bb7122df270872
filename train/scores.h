// Which output of a classifier holds its scores, and what they mean. Both are read from the graph.
#ifndef TINYRT_TRAIN_SCORES_H_
#define TINYRT_TRAIN_SCORES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/status.h"
#include "runtime/graph.h"

namespace tinyrt {

struct Scores {
  // Converts float32 scores of [examples, count] to probabilities of [examples, classes]. A single
  // score per example is taken as that of the second of two classes.
  Tensor ToProbabilities(Tensor values) const;

  size_t output = 0;
  int64_t count = 0;  // The number of scores per example.
  // Set if the scores are already probabilities, to the value that stands for 100%: usually 1, or
  // 100 for percentages.
  std::optional<float> certainty = {};
};

// Finds the scores of `network` for `inputs`, or fails if it is not a classifier. If several
// outputs could be the scores, one whose number of classes equals `class_names` is preferred.
absl::StatusOr<Scores> FindScores(const Graph& network, std::span<const TensorType> inputs,
                                  size_t class_names = 0);

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_SCORES_H_
