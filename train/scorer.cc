#include "train/scorer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "absl/algorithm/container.h"
#include "compiler/specialise.h"
#include "train/batches.h"
#include "train/picture_fit.h"
#include "train/ranks.h"

namespace tinyrt {
namespace {

constexpr uint64_t kMaxBatch = 128;
constexpr uint64_t kMaxBatchElements = uint64_t{1} << 22;
// The confusion matrix then takes at most 2 GiB.
constexpr int64_t kMaxClasses = 16384;

std::vector<int64_t> Counting(int64_t count) {
  std::vector<int64_t> numbers(static_cast<size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// The graph from images to scores. Sets `meaning` to how the scores are to be interpreted.
absl::StatusOr<Graph> ScoringGraph(ModelState& model, const TensorType& images, Scores& meaning) {
  const int64_t count = images.shape[0];
  ASSIGN_OR_RETURN(
      const PictureFit fit,
      PictureFit::Create(model.network, {images.shape.begin() + 1, images.shape.end()}));
  ASSIGN_OR_RETURN(const Graph* network, model.GraphForBatch(count));
  Graph graph;
  ASSIGN_OR_RETURN(const ValueId input, graph.AddInput("images", images));
  const ValueId rows = graph.AddConstant("rows", Tensor::Of(Counting(count), {count}));
  const ValueId step = graph.AddConstant("step", Tensor(DType::kInt64, {}));
  ASSIGN_OR_RETURN(const ValueIds batch, fit.AddBatch(graph, {input, rows, rows, step}, {}));
  ASSIGN_OR_RETURN(const ValueIds scores, Inline(graph, *network, {batch[0]}));
  meaning = fit.output();
  graph.AddOutput(scores[meaning.output]);
  return graph;
}

}  // namespace

Scorer::Scorer(std::shared_ptr<ModelState> model)
    : model_(std::move(model)), plans_(model_->context, [this](std::span<const Tensor> inputs) {
        return ScoringGraph(*model_, TensorType::Of(inputs[0]), meaning_);
      }) {}

absl::StatusOr<Tensor> Scorer::Probabilities(const Tensor& images) {
  const auto lock = model_->weights.Read();
  ASSIGN_OR_RETURN(Plan * plan, plans_.For({&images, 1}));
  ASSIGN_OR_RETURN(std::vector<Tensor> outputs, plan->AllocateOutputs());
  RETURN_IF_ERROR(plan->Run({&images, 1}, outputs));
  const Tensor scores = outputs[0].As(DType::kFloat32);
  const int64_t examples = images.shape()[0];
  if (Product(scores.shape()) != examples * meaning_.count) {
    return Invalid("the model gives ", scores.shape(), " for a batch of ", images.shape()[0]);
  }
  if (absl::c_any_of(scores.values<float>(), [](float score) { return std::isnan(score); })) {
    return Fail(ErrorCode::kDiverged,
                "the model's scores are NaN: its training diverged; train it again with a lower "
                "learning rate");
  }
  return meaning_.ToProbabilities(scores.Reshaped({examples, meaning_.count}));
}

Evaluation Scorer::Evaluate(const Dataset& data) {
  ModelState& state = *model_;
  auto lock = state.weights.Read();
  const PictureFit fit = OrThrow(PictureFit::Create(state.network, data.picture_shape()));
  const int64_t classes = std::max<int64_t>(2, fit.scores());
  OrThrow(CheckLabels(data.labels, classes));
  if (classes > kMaxClasses)
    OrThrow(Unsupported("the model has ", classes, " classes; the limit is ", kMaxClasses));
  const auto each =
      static_cast<uint64_t>(std::max(fit.example_size(), Product(data.picture_shape())));
  size_t batch_size = std::clamp<uint64_t>(std::bit_floor(kMaxBatchElements / each), 1, kMaxBatch);
  if (!state.GraphForBatch(static_cast<int64_t>(batch_size)).ok()) batch_size = 1;
  lock.unlock();

  const Cluster* cluster = state.context->cluster();
  OrThrow(CheckSame(cluster, "data", Fingerprint(data)));
  const Share share = ShareOf(cluster, data.size());
  std::vector<int64_t> own(static_cast<size_t>(share.count));
  std::iota(own.begin(), own.end(), share.first);
  // Each example's predicted class and its probability. Entries for other ranks' examples stay zero
  // until the sum over the ranks fills them in.
  std::vector<float> answers(2 * data.labels.size());
  const auto width = static_cast<size_t>(classes);
  Batches batches(data, own, batch_size);
  for (size_t done = 0; done < own.size();) {
    const Tensor probabilities = OrThrow(Probabilities(batches.Next()));
    for (size_t at = 0; at < probabilities.size(); at += width, ++done) {
      const std::span<const float> row = probabilities.values<float>().subspan(at, width);
      const auto guess = absl::c_max_element(row);
      const auto example = static_cast<size_t>(own[done]);
      answers[2 * example] = static_cast<float>(guess - row.begin());
      answers[2 * example + 1] = *guess;
    }
  }
  if (cluster != nullptr) OrThrow(cluster->Sum(answers));

  Evaluation result = {data.size(), 0, std::vector(width, std::vector<int64_t>(width)), {}};
  for (size_t example = 0; example < data.labels.size(); ++example) {
    const int64_t label = data.labels.values<int64_t>()[example];
    const auto guess = static_cast<int64_t>(answers[2 * example]);
    ++result.confusion[static_cast<size_t>(label)][static_cast<size_t>(guess)];
    if (guess != label)
      result.mistakes.push_back({static_cast<int64_t>(example), guess, answers[2 * example + 1]});
  }
  absl::c_stable_sort(result.mistakes, [](const Mistake& a, const Mistake& b) {
    return a.probability > b.probability;
  });
  result.accuracy = static_cast<double>(result.examples - std::ssize(result.mistakes)) /
                    static_cast<double>(result.examples);
  return result;
}

}  // namespace tinyrt
