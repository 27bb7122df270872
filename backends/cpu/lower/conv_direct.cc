// Convolutions and their gradients as matrix products over the images themselves.
#include <algorithm>

#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/kernels/product.h"
#include "backends/cpu/lower/convolution.h"
#include "backends/cpu/lower/lower.h"
#include "backends/cpu/lower/patches.h"

namespace tinyrt::cpu {
namespace {

// Reshapes the image of a 1x1 convolution into one pixel per line. That does not change the result,
// and lets the work be divided at any pixel.
Window WithShortLines(const Window& window) {
  const auto pointwise = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.output == axis.input;
  };
  if (!pointwise(window.y) || !pointwise(window.x) || window.input_pixels() > INT32_MAX)
    return window;
  const auto pixels = static_cast<int32_t>(window.input_pixels());
  return {{.input = pixels, .output = pixels}, {}};
}

// Runs a convolution in pieces that fit the cache. A piece is a band (consecutive output lines of
// one image), or several small images.
class Direct {
 public:
  Direct(const Convolution& conv, const Window& window)
      : patches_(window, conv.inputs),
        lines_(window.y.output),
        image_(window.input_pixels() * conv.inputs),
        line_(window.x.output * conv.outputs),
        outputs_(conv.outputs),
        taps_(patches_.Taps()) {
    constexpr int64_t kCachedFloats = 32768;
    const int64_t rows = std::clamp<int64_t>(kCachedFloats / conv.inputs / 6 * 6, 48, 192);
    band_ = std::min((rows + window.x.output - 1) / window.x.output, lines_);
    images_ = std::clamp<int64_t>(rows / window.output_pixels(), 1, conv.batch);
    for (int64_t image = 0; image < images_; ++image) {
      for (int32_t row = 0; row < band_; ++row) {
        for (int32_t column = 0; column < window.x.output; ++column) {
          corners_.push_back(static_cast<int32_t>(image * patches_.size()) +
                             patches_.Corner(row, column));
        }
      }
    }
  }

  size_t scratch_bytes() const {
    if (patches_.size() == image_) return 0;
    return FloatBytes((images_ - 1) * patches_.size() + InputLines(band_) * patches_.line());
  }

  void Run(const Frame& f, Division::Share share, const Epilogue& epilogue) const {
    const int64_t panel = std::ssize(taps_) * kernels_.panel_width;
    for (int64_t line = share.begin; line < share.end;) {
      const int64_t first = line % lines_;
      const int64_t images =
          first == 0 ? std::clamp<int64_t>((share.end - line) / lines_, 1, images_) : 1;
      // Bands of equal height, so that no thin one is left over.
      const int64_t left = std::min(lines_ - first, share.end - line);
      const int64_t bands = (left + band_ - 1) / band_;
      const int64_t count = (left + bands - 1) / bands;
      const float* x = f.in(0) + line / lines_ * image_;
      const int64_t top = first * patches_.window().y.stride;
      const bool pads = patches_.size() != image_;
      for (int64_t i = 0; pads && i < images; ++i) {
        patches_.PadLines(x + i * image_, top, InputLines(count),
                          static_cast<float*>(f.scratch) + i * patches_.size());
      }
      const int64_t at = line * line_ + share.first_channel;
      kernels_.multiply(
          {.a = pads ? static_cast<float*>(f.scratch) : x + top * patches_.line(),
           .a_rows = {corners_.data(),
                      static_cast<size_t>(images * count * patches_.window().x.output)},
           .a_columns = taps_,
           .b = f.in(1) + share.first_channel / kernels_.panel_width * panel,
           .columns = share.channels,
           .b_panel = panel,
           .c = f.out() + at,
           .c_stride = outputs_,
           .epilogue = epilogue.From(at, share.first_channel)});
      line += images * count;
    }
  }

 private:
  int64_t InputLines(int64_t output_lines) const {
    const WindowAxis& down = patches_.window().y;
    return (output_lines - 1) * down.stride + int64_t{down.size - 1} * down.dilation + 1;
  }

  Patches patches_;
  int64_t lines_;  // Of one output image.
  int64_t image_;  // Floats of one input image.
  int64_t line_;   // Floats of one output line.
  int64_t outputs_;
  int64_t band_;    // The most lines of a piece.
  int64_t images_;  // The most images of a piece.
  std::vector<int32_t> taps_;
  std::vector<int32_t> corners_;
  const ProductKernels& kernels_ = Products();
};

}  // namespace

bool SuitsDirect(const Convolution& conv) {
  // Offsets within a piece, which has at most 192 small images or one large one, must fit 32 bits.
  const Patches patches(conv.window, 1);
  const int64_t images = std::max<int64_t>(1, 192 / conv.window.output_pixels());
  return patches.size() <= INT32_MAX / images / conv.inputs;
}

void AddDirect(Lowering& to, const Convolution& conv, const FusedEpilogue& fused) {
  const Window window = WithShortLines(conv.window);
  const Direct direct(conv, window);
  const Division division(to, conv, window.y.output, window.x.output, conv.weights->size());
  Step step = division.NewStep(conv);
  step.reads.push_back(Whole(PackFilter(to, conv)));
  step.scratch_bytes = direct.scratch_bytes();
  step.run = [direct, division, epilogue = fused.Attach(to, step)](const Frame& f) {
    direct.Run(f, division.ShareOf(f), epilogue.In(f));
  };
  to.Add(std::move(step));
}

namespace {

// Multiplies each pixel of dy by the weights, which gives a window-sized patch of dx, and adds up
// the overlapping patches.
bool LowerStridedInputGrad(Lowering& to, const Node& node) {
  const ConvGeometry conv = GeometryOf(node);
  if (!SuitsTiles(conv, to.threads())) return false;
  const Patches patches(conv.window, conv.inputs);
  const int64_t filter = conv.window.taps() * conv.inputs;
  const BufferId weights = FiltersOf(to, conv, node.input(1));
  constexpr int64_t kRows = 24;
  // A row of a window is contiguous unless it is dilated.
  const int64_t run = conv.inputs * (conv.window.x.dilation == 1 ? conv.window.x.size : 1);
  to.Add({.rows = conv.batch,
          .reads = {Rows(to.Read(node.input(0), Layout::kChannelsLast)), Whole(weights)},
          .writes = {Rows(to.Write(node.output(), Layout::kChannelsLast))},
          .scratch_bytes = FloatBytes(patches.size() + kRows * filter),
          .multiplications = node.input(0).size() * filter,
          .run = [=, corners = patches.Corners(), taps = patches.Taps(),
                  rows = Multiples(kRows, conv.outputs), columns = Multiples(conv.outputs, 1),
                  image = node.output().size(1), multiply = Products().multiply,
                  add_rows = Pointwise().add_rows](const Frame& f) {
            auto* products = static_cast<float*>(f.scratch);
            float* padded = products + kRows * filter;
            const float* dy = f.in(0);
            for (int64_t i = 0; i < f.rows; ++i) {
              std::fill_n(padded, patches.size(), 0.0F);
              for (size_t first = 0; first < corners.size(); first += kRows) {
                const size_t count = std::min<size_t>(kRows, corners.size() - first);
                multiply({.a = dy,
                          .a_rows = {rows.data(), count},
                          .a_columns = columns,
                          .b = f.in(1),
                          .columns = filter,
                          .c = products});
                const float* next = products;
                for (const int32_t corner : std::span(corners).subspan(first, count)) {
                  for (size_t tap = 0; tap < taps.size();
                       tap += static_cast<size_t>(run), next += run) {
                    add_rows(next, 1, 0, run, padded + corner + taps[tap]);
                  }
                }
                dy += static_cast<int64_t>(count) * conv.outputs;
              }
              patches.Crop(padded, f.out() + i * image);
            }
          }});
  return true;
}

bool LowerDirectWeightGrad(Lowering& to, const Node& node) {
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
            // The product reads dy once per block of taps, so take dy in bands that fit the L1
            // cache.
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
                          .epilogue = {.residual = f.out(0)}});
                add_rows(dy, std::ssize(pixels), channels, channels, f.out(1));
                dy += std::ssize(pixels) * channels;
                rest = rest.subspan(pixels.size());
              }
            }
          }});
  UnpackGradient(to, conv, sums, conv.outputs, 1, node.output());
  return true;
}

}  // namespace

Rules DirectConvRules() {
  return {{"ConvInputGrad", LowerStridedInputGrad}, {"ConvWeightGrad", LowerDirectWeightGrad}};
}

}  // namespace tinyrt::cpu
