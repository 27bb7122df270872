// A data set as variables of a graph, so that batches are put together on the device.
#ifndef TINYRT_MODELS_RESIDENT_DATA_H_
#define TINYRT_MODELS_RESIDENT_DATA_H_

#include <cstdint>
#include <memory>

#include "runtime/graph.h"
#include "runtime/status.h"
#include "tinyrt/dataset.h"
#include "tinyrt/trainer.h"

namespace tinyrt {

// Refuses labels that are not from 0 to `classes` - 1, naming the first.
absl::Status CheckLabels(const Tensor& labels, int64_t classes);

// The number of classes of a network that takes `batch`, or why it is no classifier of that.
absl::StatusOr<int64_t> CountClasses(const Graph& network, const TensorType& batch);

class ResidentData {
 public:
  // Checks that `network` can classify `data`, whose elements are then shared.
  static absl::StatusOr<ResidentData> Create(const Dataset& data, const Graph& network);

  bool Holds(const Dataset& data) const;
  int64_t classes() const { return classes_; }

  // Adds the node that gives the preprocessed examples at `indices`, and their labels. Of the
  // recipe it takes the flips, the shifts and the seed.
  absl::StatusOr<ValueIds> AddBatch(Graph& graph, ValueId indices, ValueId step,
                                    const Metadata& metadata, const Recipe& recipe) const;

 private:
  std::shared_ptr<Variable> images_;
  std::shared_ptr<Variable> labels_;
  int64_t classes_ = 0;
};

}  // namespace tinyrt

#endif  // TINYRT_MODELS_RESIDENT_DATA_H_
