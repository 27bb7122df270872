// Runs a classifier on pictures. It implements tinyrt::Classifier and Evaluate().
#ifndef TINYRT_TRAIN_SCORER_H_
#define TINYRT_TRAIN_SCORER_H_

#include <memory>

#include "runtime/plan_cache.h"
#include "tinyrt/dataset.h"
#include "train/model_state.h"
#include "train/scores.h"

namespace tinyrt {

class Scorer {
 public:
  explicit Scorer(std::shared_ptr<ModelState> model);

  ModelState& model() const { return *model_; }

  // [examples, channels, height, width] -> [examples, classes]
  absl::StatusOr<Tensor> Probabilities(const Tensor& images);

  // Reports failure by throwing, because the user's Dataset::read may throw too.
  Evaluation Evaluate(const Dataset& data);

 private:
  std::shared_ptr<ModelState> model_;
  Scores meaning_;  // How to interpret the scores. Set when a plan is made.
  PlanCache plans_;
};

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_SCORER_H_
