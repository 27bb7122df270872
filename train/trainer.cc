#include "tinyrt/trainer.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "api/internals.h"
#include "base/files.h"
#include "common/random.h"
#include "common/stopwatch.h"
#include "compiler/training.h"
#include "formats/checkpoint.h"
#include "formats/recipe.h"
#include "ops/registry.h"
#include "runtime/plan_cache.h"
#include "train/batches.h"
#include "train/divergence.h"
#include "train/head.h"
#include "train/ranks.h"
#include "train/training_set.h"

namespace tinyrt {
namespace {

// Reading the loss waits for a GPU, so between two readings this long passes.
constexpr double kSecondsPerReading = 0.1;

std::vector<int64_t> Shuffled(int64_t count, uint64_t key) {
  std::vector<int64_t> order(static_cast<size_t>(count));
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[MixKey(key, i) % i]);
  return order;
}

// The scalars with which the inputs of a step begin. A rank on its own reads only the first two.
enum Scalar : size_t { kStep, kRate, kFirstRow, kShare, kAllRows, kScalars };

std::vector<Tensor> NewScalars() {
  const auto whole = [] { return Tensor(DType::kInt64, {}); };
  const auto real = [] { return Tensor(DType::kFloat32, {}); };
  return {whole(), real(), whole(), real(), real()};
}

}  // namespace

struct Trainer::Impl {
  Impl(const Model& trained, const Recipe& recipe)
      : model(trained), state(*Internals::StateOf(model)), training{.recipe = recipe} {
    OrThrow(CheckRecipe(recipe));
    roles = OrThrow(AssignRoles(state.network.graph, recipe));
    OrThrow(CheckSame(cluster, "recipe", RecipeToJson(recipe)));
    const auto lock = state.weights.Write();
    OrThrow(ShareWeights(cluster, state.network.graph));
    ForgetPlans();
  }

  bool takes_labels() const {
    return !training.loss && training.recipe.loss == Loss::kCrossEntropy;
  }

  int64_t steps_per_epoch() const {
    return (training.examples + training.recipe.batch_size - 1) / training.recipe.batch_size;
  }

  // After the scalars, the inputs are either indices into `data` or examples and targets.
  absl::StatusOr<Graph> StepGraph(std::span<const TensorType> types) {
    Graph graph;
    ValueIds scalars;
    for (const char* name : {"step", "learning_rate", "first_row", "share", "all_rows"}) {
      ASSIGN_OR_RETURN(const ValueId input, graph.AddInput(name, types[scalars.size()]));
      scalars.push_back(input);
    }
    types = types.subspan(kScalars);
    const bool indexed = types.size() == 1;
    const int64_t batch_size = types[0].shape.empty() ? 1 : types[0].shape[0];
    ASSIGN_OR_RETURN(const Graph* network, state.GraphForBatch(batch_size));
    StepInputs in = {{}, {}, scalars[kStep], scalars[kRate], {}};
    if (cluster != nullptr) in.part = {scalars[kFirstRow], scalars[kShare]};
    if (indexed) {
      ASSIGN_OR_RETURN(const ValueId indices, graph.AddInput("indices", types[0]));
      ASSIGN_OR_RETURN(const ValueIds batch, data->AddBatch(graph, indices, in, training.recipe));
      in.examples = {batch[0]};
      in.targets = {batch[1]};
    }
    for (size_t i = 0; !indexed && i < types.size(); ++i) {
      const bool example = in.examples.size() < network->inputs().size();
      ASSIGN_OR_RETURN((example ? in.examples : in.targets).emplace_back(),
                       graph.AddInput(example ? "examples" : "targets", types[i]));
    }
    if (!indexed && takes_labels()) {
      ASSIGN_OR_RETURN(classes, CountScores(*network, types.first(in.examples.size())));
    }
    const Objective objective = {training.recipe, training.loss ? &training.loss->graph : nullptr,
                                 roles, state.context->device().precision() == Precision::kFp16};
    ASSIGN_OR_RETURN(const ValueId loss,
                     AddTrainingStep(graph, *network, in, objective, training.optimizer));
    // The total stays on the device, so that a step returns nothing and need not be waited for.
    const ValueId rows =
        in.part ? scalars[kAllRows]
                : graph.AddConstant("loss/rows", Tensor::Of({static_cast<float>(batch_size)}, {}));
    const ValueId total = graph.AddVariable("loss/sum", loss_sum);
    ASSIGN_OR_RETURN(const ValueIds weighted,
                     graph.AddNode({"loss/weighted", &GetOp("Mul"), {}, {loss, rows}}));
    ASSIGN_OR_RETURN(const ValueIds sum,
                     graph.AddNode({"loss/total", &GetOp("Add"), {}, {total, weighted[0]}}));
    RETURN_IF_ERROR(graph.AddUpdate(total, sum[0]));
    return graph;
  }

  void ForgetPlans() {
    plans.emplace(state.context,
                  [this](std::span<const Tensor> inputs) { return StepGraph(TypesOf(inputs)); });
  }

  absl::Status UseData(const Dataset& given) {
    if (data && data->Holds(given)) return absl::OkStatus();
    ASSIGN_OR_RETURN(TrainingSet set,
                     TrainingSet::Create(given, state.network, training.recipe.batch_size));
    RETURN_IF_ERROR(CheckSame(cluster, "data", Fingerprint(given)));
    if (training.examples != 0 && training.examples != given.size()) {
      return Invalid("this run began on ", training.examples, " examples, and cannot go on with ",
                     given.size());
    }
    training.examples = given.size();
    data = std::move(set);
    ForgetPlans();
    return absl::OkStatus();
  }

  // `own` is this rank's part of a batch of `rows`. A `risky` step is undone if it diverges.
  absl::Status RunStep(std::span<Tensor> inputs, float rate, Share own, int64_t rows,
                       bool risky = false) {
    inputs[kStep].mutable_values<int64_t>()[0] = training.step;
    inputs[kRate].mutable_values<float>()[0] = rate;
    inputs[kFirstRow].mutable_values<int64_t>()[0] = own.first;
    inputs[kShare].mutable_values<float>()[0] =
        static_cast<float>(own.count) / static_cast<float>(rows);
    inputs[kAllRows].mutable_values<float>()[0] = static_cast<float>(rows);
    const auto lock = state.weights.Write();
    ASSIGN_OR_RETURN(Plan * plan, plans->For(inputs));
    if (inputs.size() > kScalars + 1 && takes_labels())
      RETURN_IF_ERROR(CheckLabels(inputs.back(), classes));
    RETURN_IF_ERROR(risky ? RunOrUndo(*plan, inputs) : plan->Run(inputs, {}));
    ++training.step;
    return absl::OkStatus();
  }

  absl::Status RunOrUndo(Plan& plan, std::span<const Tensor> inputs) const {
    ASSIGN_OR_RETURN(const Snapshot before,
                     Snapshot::Take(state.network.graph, roles, training.optimizer));
    RETURN_IF_ERROR(plan.Run(inputs, {}));
    absl::Status status = ReadLoss(1).status();
    status.Update(before.CheckFinite());
    if (CodeOf(status) != ErrorCode::kDiverged) return status;
    RETURN_IF_ERROR(before.Restore());
    return Fail(ErrorCode::kDiverged,
                "the batch holds NaN, an infinity or a huge number, which would ruin the weights. "
                "They are as they were; go on with another batch");
  }

  // The mean since the sum was last cleared. It waits for the device.
  absl::StatusOr<double> ReadLoss(int64_t examples) const {
    ASSIGN_OR_RETURN(const tinyrt_buffer buffer, loss_sum->On(state.context->cpu()));
    const float sum = *static_cast<const float*>(buffer.data);
    if (std::isfinite(sum)) return sum / static_cast<double>(examples);
    return Fail(ErrorCode::kDiverged, "the loss became ", std::isnan(sum) ? "NaN" : "infinite",
                " by step ", training.step, ": training diverged. Try a learning rate below ",
                training.recipe.learning_rate, ", and check the data for NaN");
  }

  absl::StatusOr<Progress> TrainEpoch(const Dataset& given,
                                      const std::function<bool(const Progress&)>& on_step) {
    const Stopwatch watch;
    RETURN_IF_ERROR(UseData(given));
    const Recipe& recipe = training.recipe;
    const int64_t steps = steps_per_epoch();
    const int64_t epoch = training.step / steps;
    if (epoch >= recipe.epochs)
      return Invalid("all ", recipe.epochs, " epochs of the recipe are done");
    const std::vector<int64_t> order = Shuffled(
        training.examples, KeyFor(recipe.seed, RandomUse::kShuffle, static_cast<uint64_t>(epoch)));
    RETURN_IF_ERROR(loss_sum->Write(Tensor(DType::kFloat32, {})));
    step_seconds.reserve(step_seconds.size() + static_cast<size_t>(steps));

    Progress progress = {
        .epoch = static_cast<int>(epoch + 1), .step = training.step % steps, .steps = steps};
    std::vector<Tensor> inputs = NewScalars();
    Tensor& batch = inputs.emplace_back();
    int64_t examples = 0;
    size_t unread_steps = 0;
    // Counted in steps, since the host can queue them far faster than a GPU does them. The first
    // step also makes the plan, so it is timed alone.
    size_t steps_per_reading = 1;
    double read_at = watch.seconds();
    const auto read = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(progress.loss, ReadLoss(examples));
      progress.seconds = watch.seconds();
      const double each = (progress.seconds - read_at) / static_cast<double>(unread_steps);
      step_seconds.insert(step_seconds.end(), std::exchange(unread_steps, 0),
                          static_cast<float>(each));
      read_at = progress.seconds;
      if (state.context->device().has_memory()) {
        steps_per_reading = static_cast<size_t>(std::clamp(kSecondsPerReading / each, 1.0, 1e4));
      }
      return absl::OkStatus();
    };
    const std::vector<int64_t> own = OwnExamples(
        cluster, std::span(order).subspan(static_cast<size_t>(progress.step * recipe.batch_size)),
        recipe.batch_size);
    auto next = own.begin();
    std::optional<Batches> streamed;
    if (given.read)
      streamed.emplace(given, own, std::max<int64_t>(1, ShareOf(cluster, recipe.batch_size).count));
    for (bool go_on = true; go_on && progress.step < steps;) {
      const int64_t rows = std::min<int64_t>(recipe.batch_size,
                                             training.examples - progress.step * recipe.batch_size);
      const Share share = ShareOf(cluster, rows);
      const int64_t count = std::max<int64_t>(1, share.count);
      if (std::cmp_not_equal(batch.size(), count)) batch = Tensor(DType::kInt64, {count});
      const std::span<int64_t> indices = batch.mutable_values<int64_t>();
      std::copy_n(std::exchange(next, next + count), count, indices.begin());
      if (streamed) data->Stage(streamed->Next(), indices);
      RETURN_IF_ERROR(
          RunStep(inputs, LearningRate(recipe, training.step, steps * recipe.epochs), share, rows));
      ++progress.step;
      ++unread_steps;
      examples += rows;
      if (progress.step == steps || unread_steps >= steps_per_reading) RETURN_IF_ERROR(read());
      // The callback may read the data set too, as to evaluate on it.
      if (streamed) streamed->Wait();
      ASSIGN_OR_RETURN(const bool stop, OnAnyRank(cluster, on_step && !on_step(progress)));
      go_on = !stop;
    }
    if (unread_steps > 0) RETURN_IF_ERROR(read());
    return progress;
  }

  Model model;
  ModelState& state;
  const Cluster* cluster = state.context->cluster();
  TrainingState training;
  WeightRoles roles;
  std::shared_ptr<Variable> loss_sum = std::make_shared<Variable>(Tensor(DType::kFloat32, {}));
  std::optional<TrainingSet> data;
  int64_t classes = 0;  // Known once Step() has made a plan.
  std::optional<PlanCache> plans;
  std::vector<float> step_seconds;
  std::recursive_mutex in_use;
};

Trainer::Trainer(const Model& model, const Recipe& recipe)
    : impl_(std::make_unique<Impl>(model, recipe)) {}

Trainer::Trainer(const Model& model, const Recipe& recipe, const Model& loss)
    : Trainer(model, recipe) {
  impl_->training.loss = Internals::StateOf(loss.WithMetadata({}))->network;
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Trainer Trainer::Resume(const Runtime& runtime, const std::filesystem::path& checkpoint) {
  absl::StatusOr<std::string> bytes =
      runtime.rank() == 0 ? ReadFile(checkpoint, kMaxModelBytes) : "";
  if (const Cluster* cluster = Internals::ContextOf(runtime)->cluster())
    bytes = cluster->Broadcast(bytes);
  auto [network, training] =
      OrThrow(About(checkpoint.string(), ReadCheckpoint(OrThrow(std::move(bytes)))));
  if (!training) OrThrow(BadFile(checkpoint.string(), ": it holds a model, but no run to resume"));
  Trainer trainer(Internals::MakeModel(Internals::ContextOf(runtime), std::move(network)),
                  training->recipe);
  trainer.impl_->training = *std::move(training);
  return trainer;
}

Progress Trainer::TrainEpoch(const Dataset& data,
                             const std::function<bool(const Progress&)>& on_step) {
  return OrThrow(Exclusive(impl_.get(), "Trainer")->TrainEpoch(data, on_step));
}

float Trainer::Step(const Tensor& inputs, const Tensor& targets, std::optional<float> rate) {
  return Step(std::vector{inputs}, std::vector{targets}, rate);
}

float Trainer::Step(const std::vector<Tensor>& inputs, const std::vector<Tensor>& targets,
                    std::optional<float> rate) {
  const Exclusive in_use(impl_.get(), "Trainer");
  const size_t wanted = impl_->state.network.graph.inputs().size();
  if (inputs.size() != wanted || inputs.size() + targets.size() < 2) {
    OrThrow(Invalid("a step takes the model's ", wanted,
                    " input(s) and at least one target, but got ", inputs.size(), " and ",
                    targets.size()));
  }
  if (rate && !(*rate >= 0 && std::isfinite(*rate)))
    OrThrow(Invalid("the learning rate cannot be ", *rate));
  std::vector<Tensor> tensors = NewScalars();
  tensors.insert(tensors.end(), inputs.begin(), inputs.end());
  tensors.insert(tensors.end(), targets.begin(), targets.end());
  OrThrow(impl_->loss_sum->Write(Tensor(DType::kFloat32, {})));
  const Shape& shape = tensors[kScalars].shape();
  const auto [own, rows] = OrThrow(PlaceRows(impl_->cluster, shape.empty() ? 1 : shape[0]));
  // Such values are not refused outright, since a model or a loss may mask them.
  const bool risky =
      OrThrow(OnAnyRank(impl_->cluster, std::ranges::any_of(tensors, HasExtremeValues)));
  OrThrow(impl_->RunStep(tensors, rate.value_or(recipe().learning_rate), own, rows, risky));
  return static_cast<float>(OrThrow(impl_->ReadLoss(rows)));
}

std::vector<Placement> Trainer::placement() const {
  const Exclusive in_use(impl_.get(), "Trainer");
  const Plan* plan = impl_->plans->last();
  return plan != nullptr ? plan->placement() : std::vector<Placement>();
}

void Trainer::Save(const std::filesystem::path& path) const {
  const Cluster* cluster = NotMoved(impl_, "Trainer")->cluster;
  if (cluster != nullptr && cluster->ranks().rank != 0) return;
  auto lock = impl_->state.weights.Read();
  OrThrow(
      About(Cat(path.string(), " is not written, since training diverged by step ", steps_done()),
            CheckWeightsFinite(impl_->state.network.graph, impl_->roles)));
  const std::string bytes = OrThrow(WriteCheckpoint({impl_->state.network, impl_->training}));
  lock.unlock();
  OrThrow(ReplaceContents(path, bytes));
}

const Model& Trainer::model() const { return NotMoved(impl_, "Trainer")->model; }
const Recipe& Trainer::recipe() const { return NotMoved(impl_, "Trainer")->training.recipe; }
int64_t Trainer::steps_done() const { return NotMoved(impl_, "Trainer")->training.step; }

int Trainer::epochs_done() const {
  const int64_t steps = NotMoved(impl_, "Trainer")->steps_per_epoch();
  return steps == 0 ? 0
                    : static_cast<int>(std::min<int64_t>(steps_done() / steps, recipe().epochs));
}

double Trainer::images_per_second() const {
  std::vector<float> seconds = Exclusive(impl_.get(), "Trainer")->step_seconds;
  if (seconds.empty()) return 0;
  const auto median = seconds.begin() + std::ssize(seconds) / 2;
  std::nth_element(seconds.begin(), median, seconds.end());
  return static_cast<double>(std::min<int64_t>(recipe().batch_size, impl_->training.examples)) /
         *median;
}

}  // namespace tinyrt
