// Compiled against both the first release and today's library, so it uses only what that release
// had. Usage: train start|resume CHECKPOINT
#include <cstdio>
#include <string_view>

#include "tinyrt/tinyrt.h"

namespace {

using tinyrt::Value;

tinyrt::Dataset Stripes() {
  tinyrt::Dataset data = {{tinyrt::DType::kUint8, {16, 1, 8, 8}}, {tinyrt::DType::kInt64, {16}}};
  size_t i = 0;
  for (uint8_t& pixel : data.images.mutable_values<uint8_t>())
    pixel = static_cast<uint8_t>(37 * i++ % 251);
  for (int64_t& label : data.labels.mutable_values<int64_t>())
    label = static_cast<int64_t>(i++ % 3);
  return data;
}

// It leaves attributes to their defaults wherever it can, and has composite ops.
tinyrt::Model Network(const tinyrt::Runtime& runtime) {
  tinyrt::GraphBuilder graph;
  Value x = graph.Input("x", {tinyrt::kFreeAxis, 1, 8, 8});
  x = graph.Op("Conv", {x, graph.RandomWeight("w", {4, 1, 3, 3}, 1)});
  x = MaxPool(graph.Op("LeakyRelu", {BatchNorm(x)}), 2);
  x = graph.Op("Flatten",
               {graph.Op("Concat", {x, graph.Op("Softmax", {x})}, {{"axis", int64_t{1}}})});
  x = graph.Op("LayerNormalization", {x, graph.RandomWeight("gain", {72}, 1)});
  x = graph.Op("Gemm", {Dropout(graph.Op("Mean", {x, Relu(x)}), 0.25F),
                        graph.RandomWeight("v", {72, 3}, 1)});
  return graph.Build(runtime, {x});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const tinyrt::Runtime runtime({.threads = 1});
  const tinyrt::Dataset data = Stripes();
  if (std::string_view(argv[1]) == "start") {
    tinyrt::Trainer trainer(Network(runtime),
                            {.epochs = 2, .batch_size = 4, .learning_rate = 0.02F});
    trainer.TrainEpoch(data);
    trainer.Save(argv[2]);
    Evaluate(trainer.model(), data);
    return 0;
  }
  tinyrt::Trainer trainer = tinyrt::Trainer::Resume(runtime, argv[2]);
  const double loss = trainer.TrainEpoch(data).loss;
  std::printf("step %d, loss %.3f\n", static_cast<int>(trainer.steps_done()), loss);
}
