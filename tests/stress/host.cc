// An embedding program for stress.py. Usage: tinyrt_stress TASK [SIZE]. It prints one JSON object.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <fstream>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "tinyrt/tinyrt.h"

namespace tinyrt {
namespace {

template <typename Work>
double CpuSeconds(const Work& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

int64_t ResidentMegabytes() {
  int64_t all = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * sysconf(_SC_PAGESIZE) / 1'000'000;
}

Runtime Cpu(int threads) { return Runtime({.device = "cpu", .threads = threads}); }

// Adds four nodes, in a network of the kind that `task` names.
Value Block(const std::string& task, const Value& x, const Value& first) {
  if (task == "residual") return x + Relu(BatchNorm(Conv(x, 4, 3, {.padding = 1})));
  if (task == "wide") return x + Relu(Conv(first, 4, 1)) * 0.5F;
  return Reshape(Relu(Dense(Flatten(x), 16)), {-1, 4, 2, 2});
}

void Plan(const std::string& task, int nodes) {
  std::optional<Model> model;
  const double build = CpuSeconds([&] {
    GraphBuilder graph;
    const Value first = graph.Input("x", {kFreeAxis, 4, 2, 2});
    Value x = first;
    for (int i = 0; i < nodes / 4; ++i) x = Block(task, x, first);
    model = graph.Build(Cpu(1), {Flatten(x)});
  });
  const Tensor input(DType::kFloat32, {4, 4, 2, 2});
  const double infer = CpuSeconds([&] { Session(*model).Run({input}); });
  const double train =
      CpuSeconds([&] { Trainer(*model, {}).Step(input, Tensor(DType::kInt64, {4})); });
  std::cout << R"({"building": )" << build << R"(, "the first run": )" << infer
            << R"(, "the first training step": )" << train << "}\n";
}

Tensor TrainedWeight(int threads) {
  GraphBuilder graph;
  const Value x = Relu(Conv(graph.Input("x", {kFreeAxis, 8, 12, 12}), 16, 3, {.groups = 2}));
  const Model model = graph.Build(Cpu(threads), {Dense(Relu(Dense(Flatten(x), 512)), 10)});
  Tensor batch(DType::kFloat32, {128, 8, 12, 12});
  int count = 0;
  for (float& value : batch.mutable_values<float>()) value = static_cast<float>(count++ % 97) / 97;
  Trainer trainer(model, {});
  for (int step = 0; step < 300; ++step) trainer.Step(batch, Tensor(DType::kInt64, {128}));
  return model.GetWeight("dense1.weight");
}

// ITIMER_PROF would fire only at the kernel's ticks, which are commonly 4 ms apart.
void TrainUnderSignals(int threads) {
  static std::atomic<int> signals = 0;
  const Tensor expected = TrainedWeight(threads);
  std::signal(SIGPROF, [](int /*number*/) { ++signals; });
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGPROF;
  timer_t timer = {};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  const itimerspec each_millisecond = {{0, 1'000'000}, {0, 1'000'000}};
  timer_settime(timer, 0, &each_millisecond, nullptr);
  const Tensor actual = TrainedWeight(threads);
  timer_delete(timer);
  std::cout << R"({"signals": )" << signals << R"(, "same": )" << std::boolalpha
            << std::ranges::equal(actual.values<float>(), expected.values<float>()) << "}\n";
}

void RunLargeThenSmall() {
  GraphBuilder graph;
  Value x = graph.Input("x", {1, 3, kFreeAxis, kFreeAxis});
  for (int layer = 0; layer < 2; ++layer) x = Relu(Conv(x, 16, 3, {.padding = 1}));
  Session session(graph.Build(Cpu(1), {GlobalMaxPool(x)}));
  const auto run = [&](int64_t side, int times) {
    for (int i = 0; i < times; ++i) session.Run({Tensor(DType::kFloat32, {1, 3, side, side})});
    return ResidentMegabytes();
  };
  std::cout << R"({"before": )" << run(64, 1) << R"(, "large": )" << run(2200, 1)
            << R"(, "after": )" << run(64, 8) << "}\n";
}

}  // namespace
}  // namespace tinyrt

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that fails the check.
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "memory") {
    tinyrt::RunLargeThenSmall();
  } else if (words[0] == "signals") {
    tinyrt::TrainUnderSignals(std::stoi(words.at(1)));
  } else {
    tinyrt::Plan(words[0], std::stoi(words.at(1)));
  }
}
