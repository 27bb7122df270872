// Small convolutions and their gradients as tiled matrix products.
#include <algorithm>

#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/lower/lower.h"
#include "backends/cpu/lower/patches.h"

namespace tinyrt::cpu {
namespace {

// Convolves `x` with packed weights into `y`.
void AddConvolution(Lowering& to, const Patches& patches, const Value& x, BufferId weights,
                    const Value* bias, bool relu, const Value& y) {
  Step step = {.rows = RowsOf(y), .reads = {Rows(patches.Pad(to, x)), Whole(weights)}};
  if (bias != nullptr) step.reads.push_back(Whole(to.Read(*bias)));
  step.writes = {Rows(to.Write(y, Layout::kChannelsLast))};
  step.multiplications = y.size() * x.shape[1] * patches.window().taps();
  step.run = [relu, biased = bias != nullptr, corners = patches.Corners(), taps = patches.Taps(),
              in = patches.size(), out = y.size(1), channels = y.shape[1],
              multiply = Products().multiply](const Frame& f) {
    for (int64_t i = 0; i < f.rows; ++i) {
      multiply({.a = f.in(0) + i * in,
                .a_rows = corners,
                .a_columns = taps,
                .b = f.in(1),
                .columns = channels,
                .b_packed = true,
                .c = f.out() + i * out,
                .bias = biased ? f.in(2) : nullptr,
                .relu = relu});
    }
  };
  to.Add(std::move(step));
}

// The axis of the convolution that takes dy to dx, for a stride of 1.
WindowAxis Reversed(const WindowAxis& axis) {
  const int32_t reach = (axis.size - 1) * axis.dilation;
  return {.input = axis.output,
          .output = axis.input,
          .size = axis.size,
          .dilation = axis.dilation,
          .pad_before = reach - axis.pad_before,
          .pad_after = reach - axis.pad_after};
}

}  // namespace

bool LowerDirectConv(Lowering& to, const Node& node) {
  const ConvGeometry conv = GeometryOf(node);
  if (!SuitsTiles(conv, to.threads())) return false;
  const BufferId weights =
      PackWeights(to, node.input(1), conv.inputs * conv.window.taps(), conv.outputs,
                  [&](int64_t tap, int64_t output) { return WeightIndex(conv, tap, output); });
  const Value* rectified = to.FuseRelu(node);
  AddConvolution(to, {conv.window, conv.inputs}, node.input(0), weights,
                 node.inputs.size() == 3 ? node.inputs[2] : nullptr, rectified != nullptr,
                 rectified != nullptr ? *rectified : node.output());
  return true;
}

bool LowerDirectConvInputGrad(Lowering& to, const Node& node) {
  const ConvGeometry conv = GeometryOf(node);
  const Window reversed = {Reversed(conv.window.y), Reversed(conv.window.x)};
  if (!SuitsTiles(conv, to.threads()) || conv.window.y.stride != 1 || conv.window.x.stride != 1 ||
      std::min({reversed.y.pad_before, reversed.y.pad_after, reversed.x.pad_before,
                reversed.x.pad_after}) < 0) {
    return false;
  }
  // The same weights, turned by 180 degrees and with the channels' roles swapped.
  const int64_t taps = conv.window.taps();
  const BufferId weights = PackWeights(
      to, node.input(1), conv.outputs * taps, conv.inputs, [&](int64_t k, int64_t input) {
        return (k % conv.outputs * conv.inputs + input) * taps + taps - 1 - k / conv.outputs;
      });
  AddConvolution(to, {reversed, conv.outputs}, node.input(0), weights, nullptr, false,
                 node.output());
  return true;
}

bool LowerDirectConvWeightGrad(Lowering& to, const Node& node) {
  const ConvGeometry conv = GeometryOf(node);
  if (!SuitsTiles(conv, to.threads())) return false;
  const Patches patches(conv.window, conv.inputs);
  const BufferId sums = to.NewBuffer(FloatBytes(conv.weight_count()));
  to.Add({.rows = conv.batch,
          .reads = {Rows(to.Read(node.input(0), Layout::kChannelsLast)),
                    Rows(patches.Pad(to, node.input(1)))},
          .writes = {Sum(sums), Sum(to.WriteSum(node.output(1)))},
          .multiplications = node.input(0).size() * conv.inputs * conv.window.taps(),
          .run = [corners = patches.Corners(), taps = patches.Taps(), size = patches.size(),
                  channels = conv.outputs, multiply = Products().multiply,
                  add_rows = Pointwise().add_rows](const Frame& f) {
            // Every block of taps passes over dy, so take it in bands that fit the first cache.
            const auto band = static_cast<size_t>(std::max<int64_t>(64, 4096 / channels));
            const float* dy = f.in(0);
            for (int64_t i = 0; i < f.rows; ++i) {
              for (std::span<const int32_t> rest = corners; !rest.empty();) {
                const auto pixels = rest.first(std::min(band, rest.size()));
                multiply({.a = f.in(1) + i * size,
                          .a_rows = taps,
                          .a_columns = pixels,
                          .b = dy,
                          .columns = channels,
                          .c = f.out(0),
                          .accumulate = true});
                add_rows(dy, std::ssize(pixels), channels, channels, f.out(1));
                dy += std::ssize(pixels) * channels;
                rest = rest.subspan(pixels.size());
              }
            }
          }});
  UnpackGradient(to, conv, sums, conv.outputs, 1, node.output());
  return true;
}

}  // namespace tinyrt::cpu
