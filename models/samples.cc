#include "models/samples.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tinyrt {
namespace {

constexpr ConvOptions kSame = {.padding = 1};

Value Mnist(Value x, int64_t classes, float dropout) {
  x = MaxPool(Relu(Conv(x, 32, 3)), 2);
  x = MaxPool(Relu(Conv(x, 64, 3)), 2);
  return Dense(Dropout(Flatten(x), 0.5F * dropout), classes);
}

Value Cifar10(Value x, int64_t classes, float dropout) {
  for (const int64_t channels : {32, 64}) {
    x = Relu(Conv(x, channels, 3, kSame));
    x = Dropout(MaxPool(Relu(Conv(x, channels, 3)), 2), 0.25F * dropout);
  }
  x = Dropout(Relu(Dense(Flatten(x), 512)), 0.5F * dropout);
  return Dense(x, classes);
}

Value ResNet9(Value x, int64_t classes, float /*dropout*/) {
  const auto block = [](const Value& input, int64_t channels) {
    return Relu(BatchNorm(Conv(input, channels, 3, {.padding = 1, .bias = false})));
  };
  x = MaxPool(block(block(x, 64), 128), 2);
  x = x + block(block(x, 128), 128);
  x = MaxPool(block(x, 256), 2);
  x = MaxPool(block(x, 512), 2);
  x = x + block(block(x, 512), 512);
  return Dense(Flatten(GlobalMaxPool(x)), classes, {.bias = false}) * 0.125F;
}

const std::array kSamples = {
    Sample{.name = "mnist",
           .data_set = "mnist",
           .network = Mnist,
           .standardise = false,
           .recipe = {.epochs = 5, .learning_rate = 0.01F, .schedule = Schedule::kOneCycle},
           .other_rate = 0.1F,
           .other_decay = 0},
    Sample{.name = "cifar10",
           .data_set = "cifar10",
           .network = Cifar10,
           .standardise = true,
           .recipe = {.epochs = 10,
                      .optimizer = Optimizer::kAdamW,
                      .learning_rate = 0.003F,
                      .schedule = Schedule::kOneCycle,
                      .weight_decay = 0.05F,
                      .label_smoothing = 0.1F,
                      .flip = true,
                      .max_shift = 1},
           .other_rate = 0.05F,
           .other_decay = 5e-4F},
    Sample{.name = "resnet9",
           .data_set = "cifar10",
           .network = ResNet9,
           .standardise = true,
           .recipe = {.epochs = 24,
                      .optimizer = Optimizer::kSgd,
                      .learning_rate = 0.15F,
                      .schedule = Schedule::kOneCycle,
                      .nesterov = true,
                      .weight_decay = 5e-4F,
                      .label_smoothing = 0.1F,
                      .flip = true,
                      .max_shift = 4},
           .other_rate = 0.003F,
           .other_decay = 0.05F},
};

// Sets the metadata's mean and deviation for each channel, measured on up to a thousand images
// spread evenly over the data set.
void Standardise(const Dataset& data, Metadata& metadata) {
  constexpr int64_t kMostBytes = int64_t{16} << 20;
  const Shape shape = data.picture_shape();
  const auto channels = static_cast<size_t>(shape[0]);
  const auto pixels = static_cast<size_t>(shape[1] * shape[2]);
  const int64_t looks =
      std::clamp<int64_t>(kMostBytes / (shape[0] * shape[1] * shape[2]), 10, 1000);
  std::vector<int64_t> chosen;
  for (int64_t i = 0; i < data.size(); i += data.size() / looks + 1) chosen.push_back(i);
  const Tensor images = data.Gather(chosen);
  metadata.mean.clear();
  metadata.deviation.clear();
  for (size_t c = 0; c < channels; ++c) {
    double seen = 0;
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < chosen.size(); ++i) {
      for (const uint8_t pixel :
           images.values<uint8_t>().subspan((i * channels + c) * pixels, pixels)) {
        seen += 1;
        sum += pixel;
        squares += pixel * pixel;
      }
    }
    const double mean = sum / seen;
    metadata.mean.push_back(static_cast<float>(mean / 255));
    metadata.deviation.push_back(
        static_cast<float>(std::sqrt(std::max(1.0, squares / seen - mean * mean)) / 255));
  }
}

}  // namespace

Model Sample::Build(const Runtime& runtime, const Dataset& data, uint64_t seed,
                    Metadata metadata) const {
  metadata.class_names = data.class_names;
  if (standardise) Standardise(data, metadata);
  Shape shape = data.images.shape();
  shape[0] = kFreeAxis;
  std::copy(metadata.image_size.begin(), metadata.image_size.end(), shape.begin() + 2);
  GraphBuilder graph(seed);
  return graph.Build(
      runtime, {network(graph.Input("image", shape), std::ssize(data.class_names), 1)}, metadata);
}

Recipe Sample::RecipeFor(Optimizer optimizer, Schedule schedule) const {
  Recipe changed = recipe;
  changed.optimizer = optimizer;
  changed.schedule = schedule;
  if ((optimizer == Optimizer::kSgd) != (recipe.optimizer == Optimizer::kSgd)) {
    changed.learning_rate = other_rate;
    changed.weight_decay = other_decay;
  }
  // Adam adds weight decay to the gradient, where a value tuned for AdamW would be far too strong.
  if (optimizer == Optimizer::kAdam) changed.weight_decay = 0;
  // The recipes' rates are the peaks of a one-cycle schedule, and too high to use throughout.
  if (schedule == Schedule::kConstant) changed.learning_rate /= 4;
  return changed;
}

std::span<const Sample> Samples() { return kSamples; }

const Sample* FindSample(std::string_view name) {
  const auto* found = std::find_if(kSamples.begin(), kSamples.end(),
                                   [&](const Sample& sample) { return sample.name == name; });
  return found == kSamples.end() ? nullptr : found;
}

}  // namespace tinyrt
