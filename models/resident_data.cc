#include "models/resident_data.h"

#include <array>
#include <utility>

#include "ops/registry.h"
#include "ops/training.h"

namespace tinyrt {

absl::Status CheckLabels(const Tensor& labels, int64_t classes) {
  if (labels.dtype() != DType::kInt64) {
    return Invalid("labels must be int64, but are ", NameOf(labels.dtype()));
  }
  const std::span<const int64_t> values = labels.values<int64_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0 || values[i] >= classes) {
      return Invalid("the label of example ", i, " is ", values[i],
                     ", which is out of range: the model's classes are 0 to ", classes - 1);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CountClasses(const Graph& network, const TensorType& batch) {
  ASSIGN_OR_RETURN(const Graph fixed, FixShapes(network, std::array{batch}));
  if (fixed.outputs().size() != 1) {
    return Invalid("a classifier has one output, but the model has ", fixed.outputs().size());
  }
  const TensorType& scores = *fixed.value(fixed.outputs()[0]).type;
  if (scores.dtype != DType::kFloat32 || scores.shape.size() != 2 || batch.shape.empty() ||
      scores.shape[0] != batch.shape[0]) {
    return Invalid("a classifier gives float32 [batch, classes], but for ", batch.ToString(),
                   " the model gives ", scores.ToString());
  }
  return scores.shape[1];
}

absl::StatusOr<ResidentData> ResidentData::Create(const Dataset& data, const Graph& network) {
  const TensorType images = TensorType::Of(data.images);
  if (images.dtype != DType::kUint8 || images.shape.size() != 4 || images.size() == 0) {
    return Invalid(
        "a data set's images are uint8 [examples, channels, height, width], and not "
        "empty, but these are ",
        images.ToString());
  }
  if (data.labels.shape() != Shape{images.shape[0]}) {
    return Invalid("there are ", images.shape[0], " images, but the labels have shape ",
                   data.labels.shape());
  }
  TensorType one = {DType::kFloat32, images.shape};
  one.shape[0] = 1;
  ResidentData resident;
  ASSIGN_OR_RETURN(resident.classes_, CountClasses(network, one));
  RETURN_IF_ERROR(CheckLabels(data.labels, resident.classes_));
  resident.images_ = std::make_shared<Variable>(data.images);
  resident.labels_ = std::make_shared<Variable>(data.labels);
  return resident;
}

bool ResidentData::Holds(const Dataset& data) const {
  const auto same = [](const Variable& ours, const Tensor& theirs) {
    return ours.host().data() == theirs.data() && ours.type().Matches(theirs);
  };
  return same(*images_, data.images) && same(*labels_, data.labels);
}

absl::StatusOr<ValueIds> ResidentData::AddBatch(Graph& graph, ValueId indices, ValueId step,
                                                const Metadata& metadata,
                                                const Recipe& recipe) const {
  const auto channels = static_cast<size_t>(images_->type().shape[1]);
  for (const Floats* list : {&metadata.mean, &metadata.deviation}) {
    if (list->size() != 1 && list->size() != channels) {
      return Invalid("the model's preprocessing is for ", list->size(),
                     " channels, but the images have ", channels);
    }
  }
  Floats scale;
  Floats offset;
  for (size_t c = 0; c < channels; ++c) {
    const float deviation = metadata.deviation[c % metadata.deviation.size()];
    scale.push_back(1 / (255 * deviation));
    offset.push_back(-metadata.mean[c % metadata.mean.size()] / deviation);
  }
  const auto key = static_cast<int64_t>(KeyFor(recipe.seed, RandomUse::kAugmentation));
  return graph.AddNode("batch", GetOp("LoadBatch"),
                       {graph.AddVariable("data/images", images_),
                        graph.AddVariable("data/labels", labels_), indices, step},
                       Attributes()
                           .Set("scale", std::move(scale))
                           .Set("offset", std::move(offset))
                           .SetInt("flip", recipe.flip ? 1 : 0)
                           .SetInt("max_shift", recipe.max_shift)
                           .SetInt("key", key));
}

}  // namespace tinyrt
