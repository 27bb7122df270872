// A data set stored in graph variables, so that batches are assembled on the device. For a data set
// that is not in memory, the variables hold one batch at a time.
#ifndef TINYRT_TRAIN_TRAINING_SET_H_
#define TINYRT_TRAIN_TRAINING_SET_H_

#include <cstdint>
#include <memory>
#include <span>

#include "base/status.h"
#include "compiler/training.h"
#include "tinyrt/dataset.h"
#include "train/picture_fit.h"

namespace tinyrt {

class TrainingSet {
 public:
  // Checks that `network` can classify `data`. The result shares `data`'s tensors without copying.
  static absl::StatusOr<TrainingSet> Create(const Dataset& data, const Network& network,
                                            int64_t batch_size);

  bool Holds(const Dataset& data) const;

  // As PictureFit::AddBatch(), for the rows at `indices`.
  absl::StatusOr<ValueIds> AddBatch(Graph& graph, ValueId indices, const StepInputs& step,
                                    const Recipe& recipe) const;

  // For a data set that is not in memory. Copies `images`, the examples at `indices`, and their
  // labels into the variables, and rewrites `indices` to the rows that now hold them: 0, 1, 2...
  void SetBatch(const Tensor& images, std::span<int64_t> indices);

 private:
  PictureFit fit_;
  Dataset data_;
  std::shared_ptr<Variable> images_;
  std::shared_ptr<Variable> labels_;
};

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_TRAINING_SET_H_
