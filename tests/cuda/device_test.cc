// What any GPU must pass. It is built twice: on the simulator, and for scripts/test-gpu.
#include <map>
#include <numeric>
#include <thread>

#include "api/internals.h"
#include "models/samples.h"
#include "ops/registry.h"
#include "runtime/plan.h"
#include "tests/cuda/gpu_test.h"
#include "tests/ops/cases.h"

namespace tinyrt::test {
namespace {

class GpuCase : public GpuTest, public ::testing::WithParamInterface<OpCase> {};

TEST_P(GpuCase, MatchesTheReference) {
  const Runtime gpu = Open("cuda");
  for (const bool reversed : ThreadOrders()) {
    SCOPED_TRACE(reversed ? "threads in reverse" : "threads in order");
    SetThreadOrder(reversed);
    ExpectMatchesReference(GetParam(), gpu);
  }
  if (FindOp(GetParam().name) != nullptr) return;  // HasTheOpsThatTheDocsSay knows of these.
  // Or the CPU would be passing the case in the GPU's place.
  const bool declined = log().find("declined") != std::string::npos;
  const std::set<std::string> left_to_the_cpu = {
      "conv_no_images", "load_float_batch", "matmul_empty_inner", "matmul_stacks", "mul_empty",
      "pixels",         "winners"};
  EXPECT_EQ(declined, left_to_the_cpu.contains(GetParam().name)) << log();
  EXPECT_THAT(log(), Not(HasSubstr("without a CUDA graph")));
}

constexpr std::array kReduced = {Precision::kTf32, Precision::kBf16, Precision::kFp16};

// The largest relative error of one rounding.
double RoundoffOf(Precision precision) { return precision == Precision::kBf16 ? 0x1p-8 : 0x1p-11; }

// The length of the difference over that of `expected`, among the elements that are finite there.
double RelativeError(const Floats& actual, const Floats& expected) {
  double apart = 0;
  double length = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!std::isfinite(expected[i])) {
      if (std::isfinite(actual[i])) return INFINITY;
      continue;
    }
    apart += std::pow(double{actual[i]} - expected[i], 2);
    length += std::pow(expected[i], 2);
  }
  return apart == 0 ? 0 : std::sqrt(apart / length);
}

// Of the elements that should not be zero, the share whose error is within `tolerance` of the
// typical one.
double ShareWithin(const Floats& actual, const Floats& expected, double tolerance) {
  const auto count = static_cast<double>(std::ssize(expected) - std::ranges::count(expected, 0.0F));
  const double typical = std::sqrt(
      std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0) / count);
  double wrong = 0;
  for (size_t i = 0; i < expected.size(); ++i)
    wrong += std::abs(actual[i] - expected[i]) <= tolerance * typical ? 0 : 1;
  return 1 - wrong / count;
}

TEST_P(GpuCase, StaysCloseAtEachPrecision) {
  CaseGraph made = GetParam().Make();
  const size_t forward_outputs = made.graph.outputs().size();
  if (!made.sources.empty()) made.AddBackward();
  const std::vector<Tensor> expected = made.RunReference();
  for (const Precision precision : kReduced) {
    const Runtime gpu = Open("cuda", precision);
    Arena arena;
    const auto plan = OrThrow(Plan::Create(*Internals::ContextOf(gpu), made.graph, arena));
    std::vector<Tensor> outputs = OrThrow(plan->AllocateOutputs());
    OrThrow(plan->Run(made.inputs, outputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (expected[i].dtype() != DType::kFloat32) continue;
      SCOPED_TRACE(Cat(NameOf(precision), ", ", made.graph.value(made.graph.outputs()[i]).name));
      const Floats actual = FloatsOf(outputs[i]);
      const Floats wanted = FloatsOf(expected[i]);
      const double roundoff = RoundoffOf(precision);
      // Rounding also flips a share of the ReLUs and of the pools' winners that is about the
      // roundoff, and each flip changes some elements of a gradient wholly. In a small case one
      // flip is more than that share, but it leaves most elements as close as those of the forward
      // pass.
      const bool backward = i >= forward_outputs;
      const double error = RelativeError(actual, wanted);
      if (backward && std::isfinite(error) && ShareWithin(actual, wanted, 4 * roundoff) >= 0.85)
        continue;
      EXPECT_LE(error, backward ? 3 * std::sqrt(roundoff) : 4 * roundoff);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, GpuCase, ::testing::ValuesIn(OpCases()), CaseName);

TEST_F(GpuTest, HasTheOpsThatTheDocsSay) { ExpectAsDocumented(Open("cuda"), 3); }

// For each node, the one whose kernel runs it.
std::map<std::string, std::string> FusionsOf(const OpCase& c, const Runtime& runtime) {
  Arena arena;
  const auto plan = OrThrow(Plan::Create(*Internals::ContextOf(runtime), c.Make().graph, arena));
  std::map<std::string, std::string> fusions;
  for (const Placement& entry : plan->placement()) {
    if (!entry.notes.empty() && entry.notes.back().starts_with("fused into"))
      fusions[entry.node] = entry.notes.back();
  }
  return fusions;
}

TEST_F(GpuTest, FusesTheSameEpiloguesAsTheCpu) {
  for (const auto& [name, count] :
       {std::pair("conv_with_every_epilogue", 8), std::pair("dense_with_every_epilogue", 6)}) {
    const OpCase& c = *std::ranges::find(OpCases(), name, &OpCase::name);
    const auto on_cpu = FusionsOf(c, Open("cpu"));
    EXPECT_EQ(on_cpu.size(), count) << name;
    EXPECT_EQ(FusionsOf(c, Open("cuda")), on_cpu) << name;
  }
}

TEST_F(GpuTest, FoldsBatchNormAgainWhenAnyOfItsWeightsChanges) {
  const auto build = [](const Runtime& runtime) {
    GraphBuilder graph;
    return graph.Build(runtime, {Relu(BatchNorm(Conv(graph.Input("x", {2, 8, 6, 6}), 8, 3)))});
  };
  Model on_cpu = build(Open("cpu"));
  Model on_gpu = build(Open("cuda"));
  Session session(on_gpu);
  const Tensor x = Random({2, 8, 6, 6}, 0);
  for (uint64_t key = 1; const std::string& name : on_cpu.weight_names()) {
    session.Run({x});
    const Tensor changed = Random(on_cpu.GetWeight(name).shape(), key++, 0.5F, 1);
    on_cpu.SetWeight(name, changed);
    on_gpu.SetWeight(name, changed);
    EXPECT_TRUE(Close(session.Run({x})[0], Session(on_cpu).Run({x})[0], 1e-5)) << name;
  }
  EXPECT_THAT(log(), HasSubstr("(BatchNormalization): /device:GPU:0  [fused into conv1]"));
}

class GpuSample : public GpuTest, public ::testing::WithParamInterface<std::string> {};

// With the sample's own dropout, augmentation and optimizer, through a resident data set.
TEST_P(GpuSample, TakesTheSameTenStepsAsTheCpu) {
  const Sample& sample = *FindSample(GetParam());
  const Dataset data =
      ToyDataset(20, GetParam() == "mnist" ? Shape{1, 28, 28} : Shape{3, 32, 32}, 10);
  Recipe recipe = sample.RecipeFor(sample.recipe.optimizer, Schedule::kConstant);
  recipe.batch_size = 2;
  recipe.learning_rate /= 100;  // Slowly, or rounding would grow into different runs.
  const Model start = sample.Build(Open("cpu"), data, 1);
  Trainer on_cpu(sample.Build(Open("cpu"), data, 1), recipe);
  const double cpu_loss = on_cpu.TrainEpoch(data).loss;
  ClearLog();
  Trainer on_gpu(sample.Build(Open("cuda"), data, 1), recipe);
  EXPECT_NEAR(on_gpu.TrainEpoch(data).loss, cpu_loss, 1e-4);
  EXPECT_EQ(on_gpu.steps_done(), 10);
  EXPECT_THAT(log(),
              AllOf(HasSubstr("/device:GPU:0"), Not(HasSubstr("CPU")), Not(HasSubstr("tinyrt:"))));

  for (const std::string& name : start.weight_names()) {
    const Floats before = FloatsOf(start.GetWeight(name));
    const Floats cpu = FloatsOf(on_cpu.model().GetWeight(name));
    const Floats gpu = FloatsOf(on_gpu.model().GetWeight(name));
    double moved = 0;
    double apart = 0;
    for (size_t i = 0; i < before.size(); ++i) {
      moved += std::pow(double{cpu[i]} - before[i], 2);
      apart += std::pow(double{cpu[i]} - gpu[i], 2);
    }
    EXPECT_LT(std::sqrt(apart), 0.02 * std::sqrt(moved)) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, GpuSample, ::testing::Values("mnist", "cifar10", "resnet9"),
                         [](const auto& info) { return info.param; });

TEST_F(GpuTest, TrainsOnMasksAndWithMuonAndClippingAsTheCpuDoes) {
  Dataset data = ToyDataset(6, {1, 8, 8});
  data.labels = Random({6, 8, 8}, 0, 0, 2.99F).As(DType::kUint8);
  const auto train = [&](const char* device) {
    GraphBuilder graph;
    Value x = Relu(BatchNorm(
        Conv(graph.Input("image", {kFreeAxis, 1, 8, 8}), 4, 3, {.padding = 1, .bias = false})));
    const Value low = Sigmoid(AveragePool(x, 2));
    x = Conv(Concat({x, Upsample(low, 2), ConvTranspose(low, 2, 2, {.stride = 2})}), 3, 1);
    Trainer trainer(graph.Build(Open(device), {x}), {.batch_size = 4,
                                                     .optimizer = Optimizer::kMuon,
                                                     .flip = true,
                                                     .clip_norm = 0.01F,
                                                     .class_weights = {1, 2, 3}});
    ClearLog();
    trainer.TrainEpoch(data);
    return trainer.model();
  };
  const Model on_cpu = train("cpu");
  const Model on_gpu = train("cuda");
  EXPECT_THAT(log(), AllOf(HasSubstr("/device:GPU:0"), Not(HasSubstr("CPU"))));
  for (const std::string& name : on_cpu.weight_names())
    EXPECT_TRUE(Close(on_gpu.GetWeight(name), on_cpu.GetWeight(name), 1e-5)) << name;
}

TEST_F(GpuTest, SharesCheckpointsWithTheCpu) {
  const TempFolder folder;
  const Dataset data = ToyDataset(150);
  const Tensor probe = Random({3, 1, 12, 12}, 0);
  for (const auto& [writer, reader] : {std::pair("cuda", "cpu"), std::pair("cpu", "cuda")}) {
    Trainer trainer(ToyModel(Open(writer)), {.epochs = 2, .batch_size = 32});
    trainer.TrainEpoch(data);
    trainer.Save(folder / "run.safetensors");
    Trainer resumed = Trainer::Resume(Open(reader), folder / "run.safetensors");
    EXPECT_EQ(Evaluate(resumed.model(), data).confusion, Evaluate(trainer.model(), data).confusion);
    EXPECT_TRUE(Close(Session(resumed.model()).Run({probe})[0],
                      Session(trainer.model()).Run({probe})[0], 1e-5));
    EXPECT_NEAR(resumed.TrainEpoch(data).loss, trainer.TrainEpoch(data).loss, 1e-4);
  }
}

class GpuPrecision : public GpuTest, public ::testing::WithParamInterface<Precision> {};

TEST_P(GpuPrecision, FollowsTheLossOfFp32) {
  const Dataset data = ToyDataset(96);
  const Recipe recipe = {.epochs = 3, .batch_size = 16, .label_smoothing = 0.1F};
  Trainer exact(ToyModel(Open("cuda")), recipe);
  Trainer reduced(ToyModel(Open("cuda", GetParam())), recipe);
  Floats losses;
  while (exact.epochs_done() < recipe.epochs) {
    const double loss = exact.TrainEpoch(data).loss;
    EXPECT_NEAR(reduced.TrainEpoch(data).loss, loss, 0.02 * loss);
    losses.push_back(static_cast<float>(loss));
  }
  EXPECT_LT(losses.back(), 0.9 * losses.front());
}

// Both runs change plans for the short last batch of each epoch, and so have two copies of each
// weight for cuDNN. The resumed run makes its own from the checkpoint.
TEST_P(GpuPrecision, RepeatsAndResumesBitForBit) {
  const TempFolder folder;
  const Dataset data = ToyDataset(70);
  const Recipe recipe = {.epochs = 2, .batch_size = 16, .flip = true};
  Trainer straight(ToyModel(Open("cuda", GetParam())), recipe);
  straight.TrainEpoch(data);
  straight.TrainEpoch(data);
  Trainer first(ToyModel(Open("cuda", GetParam())), recipe);
  first.TrainEpoch(data, [](const Progress& at) { return at.step < 3; });
  first.Save(folder / "run.safetensors");
  Trainer resumed = Trainer::Resume(Open("cuda", GetParam()), folder / "run.safetensors");
  resumed.TrainEpoch(data);
  resumed.TrainEpoch(data);
  EXPECT_EQ(WeightsOf(resumed.model()), WeightsOf(straight.model()));
}

TEST_P(GpuPrecision, LetsANanThroughAConvolutionAndItsRelu) {
  GraphBuilder graph;
  const Value y = Relu(Conv(graph.Input("x", {2, 16, 8, 8}), 16, 3));
  Tensor x = Random({2, 16, 8, 8}, 0);
  x.mutable_values<float>()[0] = NAN;
  EXPECT_TRUE(
      std::isnan(FloatsOf(Session(graph.Build(Open("cuda", GetParam()), {y})).Run({x})[0])[0]));
}

INSTANTIATE_TEST_SUITE_P(Each, GpuPrecision,
                         ::testing::Values(Precision::kFp32, Precision::kTf32, Precision::kBf16,
                                           Precision::kFp16),
                         [](const auto& info) { return std::string(NameOf(info.param)); });

// With targets this far off, the first loss scale makes the gradients overflow float16.
TEST_F(GpuTest, SkipsTheStepsThatOverflowFp16AndThenLearns) {
  GraphBuilder graph;
  const Value y = Flatten(Conv(graph.Input("x", {1, 8, 2, 2}), 8, 1));
  Trainer trainer(graph.Build(Open("cuda", Precision::kFp16), {y}),
                  {.learning_rate = 1, .loss = Loss::kMeanSquaredError});
  const Tensor x = Random({1, 8, 2, 2}, 0);
  const Tensor target = Random({1, 32}, 1, 900, 1000);
  const auto start = WeightsOf(trainer.model());
  const float first_loss = trainer.Step(x, target);
  EXPECT_EQ(WeightsOf(trainer.model()), start);
  for (int step = 0; step < 20; ++step) trainer.Step(x, target);
  EXPECT_LT(trainer.Step(x, target), 0.99 * first_loss);
}

TEST_F(GpuTest, SeesNewWeightsInAReplayedGraph) {
  Model model = ToyModel(Open("cuda"));
  Session session(model);
  const Tensor probe = Random({2, 1, 12, 12}, 0);
  for (uint64_t round = 0; round < 4; ++round) {
    model.SetWeight("conv2.weight", Random({16, 8, 3, 3}, round));
    // A larger plan moves the arena under the smaller one's graph.
    if (round == 3) session.Run({Random({9, 1, 12, 12}, 0)});
    EXPECT_EQ(FloatsOf(session.Run({probe})[0]), FloatsOf(Session(model).Run({probe})[0]));
  }
}

TEST_F(GpuTest, UploadsMoreThanItsBuffersHold) {
  GraphBuilder graph;
  const Tensor large = Random({3'500'001}, 0);
  Session session(graph.Build(Open("cuda"), {graph.Input("x", large.shape()) * 1.0F}));
  EXPECT_TRUE(Close(session.Run({large})[0], large, 0));
}

TEST_F(GpuTest, UpdatesMoreWeightsThanOneLaunchTakes) {
  const auto train = [&](const char* device) {
    GraphBuilder graph;
    Value x = graph.Input("x", {kFreeAxis, 3});
    for (int layer = 0; layer < 30; ++layer) x = x + Dense(x, 3) * 0.1F;
    const Model model = graph.Build(Open(device), {x});
    Trainer(model, {.optimizer = Optimizer::kSgd, .learning_rate = 1})
        .Step(Random({2, 3}, 0), Tensor(DType::kInt64, {2}));
    return Session(model).Run({Random({2, 3}, 1)})[0];
  };
  EXPECT_TRUE(Close(train("cuda"), train("cpu"), 1e-5));
}

TEST_F(GpuTest, ServesSeveralThreads) {
  const Model model = ToyModel(Runtime({.device = "cuda"}));
  const auto work = [&](int64_t batch) {
    const Tensor input = Random({batch, 1, 12, 12}, 0);
    const Tensor expected =
        Session(ToyModel(Runtime({.device = "cpu", .threads = 1}))).Run({input})[0];
    Session session(model);
    for (int run = 0; run < 5; ++run) EXPECT_TRUE(Close(session.Run({input})[0], expected, 1e-5));
  };
  std::vector<std::jthread> threads;
  for (int64_t batch = 1; batch <= 4; ++batch) threads.emplace_back(work, batch);
}

TEST_F(GpuTest, ProfilesEachNode) {
  const Runtime runtime({.device = "cuda", .profile = true});
  Session(ToyModel(runtime)).Run({Random({2, 1, 12, 12}, 0)});
  EXPECT_THAT(runtime.ProfileTable(), HasMatch("dense1 +Gemm +/device:GPU:0 +1 "));
}

TEST_F(GpuTest, StaysCloseWithTf32AndATimedSearch) {
  const Tensor probe = Random({8, 1, 12, 12}, 0);
  const Runtime runtime({.device = "cuda", .precision = Precision::kTf32, .autotune = true});
  EXPECT_TRUE(Close(Session(ToyModel(runtime)).Run({probe})[0],
                    Session(ToyModel(Open("cpu"))).Run({probe})[0], 5e-3));
}

}  // namespace
}  // namespace tinyrt::test
