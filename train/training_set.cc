#include "train/training_set.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "train/batches.h"

namespace tinyrt {

absl::StatusOr<TrainingSet> TrainingSet::Create(const Dataset& data, const Network& network,
                                                int64_t batch_size) {
  RETURN_IF_ERROR(CheckDataset(data));
  TrainingSet set;
  ASSIGN_OR_RETURN(set.fit_, PictureFit::Create(network, data.picture_shape()));
  RETURN_IF_ERROR(CheckLabels(data.labels, set.fit_.scores()));
  set.data_ = {data.images, data.labels};
  Shape window = data.images.shape();
  window[0] = std::min(batch_size, data.size());
  set.images_ =
      std::make_shared<Variable>(data.read ? Tensor(data.images.dtype(), window) : data.images);
  set.labels_ =
      std::make_shared<Variable>(data.read ? Tensor(DType::kInt64, {window[0]}) : data.labels);
  return set;
}

bool TrainingSet::Holds(const Dataset& data) const {
  const auto same = [](const Tensor& ours, const Tensor& theirs) {
    return ours.data() == theirs.data() && TensorType::Of(ours).Matches(theirs);
  };
  const bool streamed = labels_->host().data() != data_.labels.data();
  return same(data_.images, data.images) && same(data_.labels, data.labels) &&
         streamed == (data.read != nullptr);
}

absl::StatusOr<ValueIds> TrainingSet::AddBatch(Graph& graph, ValueId indices,
                                               const StepInputs& step, const Recipe& recipe) const {
  return fit_.AddBatch(
      graph,
      {graph.AddVariable("data/images", images_), graph.AddVariable("data/labels", labels_),
       indices, step.step, step.part ? std::optional(step.part->first_row) : std::nullopt},
      recipe);
}

void TrainingSet::SetBatch(const Tensor& images, std::span<int64_t> indices) {
  images_->Overwrite(
      [&](Tensor& window) { std::memcpy(window.mutable_data(), images.data(), images.bytes()); });
  labels_->Overwrite([&](Tensor& window) {
    for (size_t row = 0; row < indices.size(); ++row) {
      const int64_t example = std::exchange(indices[row], static_cast<int64_t>(row));
      window.mutable_values<int64_t>()[row] =
          data_.labels.values<int64_t>()[static_cast<size_t>(example)];
    }
  });
}

}  // namespace tinyrt
