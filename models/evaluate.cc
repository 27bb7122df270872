#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <shared_mutex>

#include "absl/algorithm/container.h"
#include "models/internals.h"
#include "models/resident_data.h"
#include "runtime/plan_cache.h"
#include "tinyrt/dataset.h"

namespace tinyrt {
namespace {

constexpr int64_t kBatchSize = 128;
// The confusion matrix then takes at most 2 GiB.
constexpr int64_t kMaxClasses = 16384;

// indices -> scores
absl::StatusOr<Graph> ScoringGraph(const Network& network, const ResidentData& data,
                                   const TensorType& indices_type) {
  Graph graph;
  ASSIGN_OR_RETURN(const ValueId indices, graph.AddInput("indices", indices_type));
  const ValueId step = graph.AddConstant("step", Tensor(DType::kInt64, {}));
  ASSIGN_OR_RETURN(const ValueIds batch, data.AddBatch(graph, indices, step, network.metadata, {}));
  ASSIGN_OR_RETURN(const ValueIds scores, graph.Inline(network.graph, {batch[0]}));
  graph.AddOutput(scores[0]);
  return graph;
}

absl::Status Count(const Tensor& scores, std::span<const int64_t> labels, Evaluation& result) {
  const size_t classes = result.confusion.size();
  if (scores.size() != labels.size() * classes) {
    return Invalid("the model gives ", scores.shape(), " for a batch of ", labels.size());
  }
  for (size_t i = 0; i < labels.size(); ++i, ++result.examples) {
    const std::span<const float> row = scores.values<float>().subspan(i * classes, classes);
    if (absl::c_any_of(row, [](float score) { return std::isnan(score); })) {
      return Fail(ErrorCode::kDiverged, "the model's scores for example ", result.examples,
                  " are NaN: its training diverged; train it again with a lower learning rate");
    }
    const auto guess = static_cast<size_t>(absl::c_max_element(row) - row.begin());
    ++result.confusion[static_cast<size_t>(labels[i])][guess];
  }
  return absl::OkStatus();
}

absl::StatusOr<Evaluation> Score(ModelState& model, const Dataset& data) {
  ASSIGN_OR_RETURN(const ResidentData resident, ResidentData::Create(data, model.network.graph));
  if (resident.classes() > kMaxClasses) {
    return Unsupported("the model has ", resident.classes(), " classes; the limit is ",
                       kMaxClasses);
  }
  PlanCache plans(model.context, [&](std::span<const TensorType> types) {
    return ScoringGraph(model.network, resident, types[0]);
  });
  const bool any_batch = model.network.graph.inputs()[0].declared.shape[0] == kFreeAxis;
  const int64_t batch_size = any_batch ? kBatchSize : 1;
  const auto classes = static_cast<size_t>(resident.classes());
  Evaluation result;
  result.confusion.assign(classes, std::vector<int64_t>(classes));

  const std::shared_lock lock(model.weights_mutex);
  for (int64_t first = 0; first < data.size(); first += batch_size) {
    std::array inputs = {Tensor(DType::kInt64, {std::min(batch_size, data.size() - first)})};
    const std::span<int64_t> indices = inputs[0].mutable_values<int64_t>();
    std::iota(indices.begin(), indices.end(), first);
    ASSIGN_OR_RETURN(Plan * plan, plans.For(inputs));
    ASSIGN_OR_RETURN(std::vector<Tensor> outputs, plan->AllocateOutputs());
    RETURN_IF_ERROR(plan->Run(inputs, outputs));
    const auto labels =
        data.labels.values<int64_t>().subspan(static_cast<size_t>(first), indices.size());
    RETURN_IF_ERROR(Count(outputs[0], labels, result));
  }
  int64_t right = 0;
  for (size_t c = 0; c < classes; ++c) right += result.confusion[c][c];
  result.accuracy = static_cast<double>(right) / static_cast<double>(result.examples);
  return result;
}

}  // namespace

Evaluation Evaluate(const Model& model, const Dataset& data) {
  return OrThrow(Score(*Internals::StateOf(model), data));
}

}  // namespace tinyrt
