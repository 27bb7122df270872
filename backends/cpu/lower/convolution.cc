#include "backends/cpu/lower/convolution.h"

#include <algorithm>

#include "backends/cpu/kernels/product.h"
#include "backends/cpu/lower/lower.h"
#include "common/rules.h"
#include "common/text.h"

namespace tinyrt::cpu {
namespace {

// With a stride of 1, the input gradient is a convolution from dy to dx. Returns its window axis.
WindowAxis Reversed(const WindowAxis& axis) {
  const int32_t reach = (axis.size - 1) * axis.dilation;
  return {.input = axis.output,
          .output = axis.input,
          .size = axis.size,
          .dilation = axis.dilation,
          .pad_before = reach - axis.pad_before,
          .pad_after = reach - axis.pad_after};
}

bool AddConvolution(Lowering& to, const Convolution& conv, const Node& node, const Value* bias) {
  if (SuitsWinograd(to, conv)) {
    AddWinograd(to, conv, FusedEpilogue::After(to, node, bias));
    return true;
  }
  if (!SuitsDirect(conv)) return false;
  AddDirect(to, conv, FusedEpilogue::After(to, node, bias));
  return true;
}

}  // namespace

Convolution Convolution::Of(Lowering& to, const Node& conv) {
  const ConvGeometry geometry = GeometryOf(conv);
  const int64_t taps = geometry.window.taps();
  return {geometry.window,
          geometry.batch,
          geometry.inputs,
          geometry.outputs,
          to.Read(conv.input(0), Layout::kChannelsLast),
          conv.inputs[1],
          geometry.inputs * taps,
          taps};
}

std::string Convolution::Recipe(const char* form) const {
  return Cat(form, Ints{Products().panel_width, window.taps(), inputs, outputs, output_stride,
                        input_stride, reversed ? 1 : 0});
}

Division::Division(const Lowering& to, const Convolution& conv, int64_t units, int64_t rows,
                   int64_t weight_count)
    : batch_(conv.batch), units_(units), channels_(conv.outputs), panel_(Products().panel_width) {
  // The fewest rows that a product should compute per pass over the weights. With fewer, it would
  // mostly wait for weights that are not in the cache.
  const int64_t wanted = weight_count <= kMaxTiledWeights        ? 1
                         : weight_count <= 16 * kMaxTiledWeights ? 24
                                                                 : 48;
  least_rows_ = (wanted + units * rows - 1) / (units * rows);
  const int64_t all_rows = conv.batch * units * rows;
  const bool wide = conv.outputs >= 2 * panel_ * to.threads();
  if (conv.batch >= to.threads() * least_rows_ || to.threads() == 1) {
    by_ = By::kImages;
  } else if (wide && (all_rows * (conv.inputs + conv.outputs) < weight_count / 4 ||
                      conv.batch * units < to.threads())) {
    by_ = By::kChannels;
  } else {
    by_ = conv.batch >= to.threads() && !wide ? By::kImages : By::kUnits;
  }
}

Step Division::NewStep(const Convolution& conv) const {
  Step step = {.multiplications = conv.batch * conv.window.output_pixels() * conv.window.taps() *
                                  conv.inputs * conv.outputs};
  if (by_ == By::kImages) {
    step.rows = batch_;
    step.least_rows = least_rows_;
  } else {
    step.most_shares = kAnyShares;
  }
  step.reads = {by_ == By::kImages ? Rows(conv.x) : Whole(conv.x)};
  return step;
}

Division::Share Division::ShareOf(const Frame& f) const {
  if (by_ == By::kImages) return {0, f.rows * units_, 0, channels_};
  if (by_ == By::kUnits) {
    const Range range(batch_ * units_, f.share, f.shares);
    return {range.begin, range.end, 0, channels_};
  }
  // The last share also takes the leftover channels that do not fill a panel.
  const Range panels(channels_ / panel_, f.share, f.shares);
  const int64_t end = f.share + 1 == f.shares ? channels_ : panels.end * panel_;
  return {0, batch_ * units_, panels.begin * panel_, end - panels.begin * panel_};
}

BufferId PackFilter(Lowering& to, const Convolution& conv) {
  const int64_t width = Products().panel_width;
  const int64_t taps = conv.window.taps();
  const int64_t panels = (conv.outputs + width - 1) / width;
  const auto pack = [=](const Frame& f) {
    const Range range(panels, f.share, f.shares);
    for (int64_t panel = range.begin; panel < range.end; ++panel) {
      const int64_t count = std::min(width, conv.outputs - panel * width);
      for (int64_t input = 0; input < conv.inputs; ++input) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          const float* from =
              f.in(0) + panel * width * conv.output_stride + input * conv.input_stride + tap;
          float* row =
              f.out() +
              ((panel * taps + (conv.reversed ? taps - 1 - tap : tap)) * conv.inputs + input) *
                  width;
          for (int64_t n = 0; n < count; ++n) row[n] = from[n * conv.output_stride];
          std::fill(row + count, row + width, 0.0F);
        }
      }
    }
  };
  return to.Derive(
      conv.Recipe("packed"), FloatBytes(panels * width * taps * conv.inputs),
      {.most_shares = kAnyShares, .reads = {Whole(to.Read(*conv.weights))}, .run = pack});
}

namespace {

bool LowerConv(Lowering& to, const Node& node) {
  return GeometryOf(node).groups == 1 &&
         AddConvolution(to, Convolution::Of(to, node), node,
                        node.inputs.size() == 3 ? node.inputs[2] : nullptr);
}

bool LowerConvInputGrad(Lowering& to, const Node& node) {
  const ConvGeometry conv = GeometryOf(node);
  const Window window = {Reversed(conv.window.y), Reversed(conv.window.x)};
  if (conv.groups != 1 || conv.window.y.stride != 1 || conv.window.x.stride != 1 ||
      std::min({window.y.pad_before, window.y.pad_after, window.x.pad_before, window.x.pad_after}) <
          0) {
    return false;
  }
  // The input gradient is a convolution of dy with the weights rotated by 180 degrees, and with
  // input and output channels swapped.
  const Convolution backward = {window,
                                conv.batch,
                                conv.outputs,
                                conv.inputs,
                                to.Read(node.input(0), Layout::kChannelsLast),
                                node.inputs[1],
                                window.taps(),
                                conv.inputs * window.taps(),
                                true};
  return AddConvolution(to, backward, node, nullptr);
}

}  // namespace

Rules ConvRules() { return {{"Conv", LowerConv}, {"ConvInputGrad", LowerConvInputGrad}}; }

}  // namespace tinyrt::cpu
