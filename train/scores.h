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
  // From the output's float32 [examples, count] to [examples, classes]. A single score is that of
  // the second of two classes.
  Tensor ToProbabilities(Tensor values) const;

  size_t output = 0;
  int64_t count = 0;  // For each example.
  // If they are probabilities already, the value for certainty: 1, or 100 for percentages.
  std::optional<float> certainty = {};
};

// For a network that takes `inputs`, or why it is no classifier of that. Where several outputs
// could be the scores, the number of its class names decides, if it has any.
absl::StatusOr<Scores> FindScores(const Graph& network, std::span<const TensorType> inputs,
                                  size_t class_names = 0);

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_SCORES_H_
