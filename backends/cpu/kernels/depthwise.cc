#include "backends/cpu/kernels/depthwise.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/kernels/sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/depthwise.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "backends/cpu/kernels/vectors-inl.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

struct Span {
  int32_t begin;
  int32_t end;
};

// The range of i in [0, count) for which first + i * step lies in [0, size).
HWY_INLINE Span Within(int32_t first, int32_t step, int32_t count, int32_t size) {
  Span span = {0, count};
  if (first < 0) span.begin = std::min(count, (step - 1 - first) / step);
  if (first + (count - 1) * step >= size)
    span.end = std::max(span.begin, (size - first + step - 1) / step);
  return span;
}

// TapsOf() gives the taps of one window that fall on the image rather than on padding. WindowsOf()
// gives the windows in which one given tap falls on the image.
HWY_INLINE Span TapsOf(const WindowAxis& axis, int32_t window) {
  return Within(axis.Source(window, 0), axis.dilation, axis.size, axis.input);
}
HWY_INLINE Span WindowsOf(const WindowAxis& axis, int32_t tap) {
  return Within(axis.Source(0, tap), axis.stride, axis.output, axis.input);
}

// Neighbouring windows of a line that have the same taps inside the image.
struct Run {
  int32_t row;  // The output row and column of the first window.
  int32_t column;
  int64_t windows;
  // Offsets for the first window: `x` and `weights` are those of its first tap inside the image,
  // and `y` is that of its output pixel.
  int64_t x;
  int64_t weights;
  int64_t y;
  int32_t rows;  // How many rows and columns of taps are inside the image.
  int32_t columns;
};

// Strides through the input image and the weights, in floats.
struct Steps {
  Steps(const Window& window, int64_t channels)
      : channels(channels),
        x_row(channels * window.y.dilation * window.x.input),
        x_column(channels * window.x.dilation),
        x_window(channels * window.x.stride),
        weight_row(channels * window.x.size) {}

  int64_t channels;
  int64_t x_row;  // From one tap to the next, down and across.
  int64_t x_column;
  int64_t x_window;  // From one window to the next.
  int64_t weight_row;
};

template <typename Visit>
HWY_INLINE void ForEachRun(const Window& window, int64_t channels, const Visit& visit) {
  const auto& [down, across] = window;
  const int32_t inner_begin = WindowsOf(across, 0).begin;
  const int32_t inner_end = WindowsOf(across, across.size - 1).end;
  for (int32_t row = 0; row < down.output; ++row) {
    const Span rows = TapsOf(down, row);
    for (int32_t column = 0; column < across.output;) {
      const Span columns = TapsOf(across, column);
      const int32_t count = column < inner_begin ? 1 : std::max(inner_end - column, 1);
      Run run = {row, column, count, 0, 0, (int64_t{row} * across.output + column) * channels,
                 0,   0};
      if (rows.begin < rows.end && columns.begin < columns.end) {
        run.x = (int64_t{down.Source(row, rows.begin)} * across.input +
                 across.Source(column, columns.begin)) *
                channels;
        run.weights = (int64_t{rows.begin} * across.size + columns.begin) * channels;
        run.rows = rows.end - rows.begin;
        run.columns = columns.end - columns.begin;
      }
      visit(run);
      column += count;
    }
  }
}

// Calls visit(vector tag, first window, first channel) for blocks of kWindows windows by one vector
// of channels, covering a Run. Where the windows or channels do not divide evenly, the last block
// overlaps the one before it.
template <int kWindows, typename Visit>
HWY_INLINE void ForEachBlock(int64_t windows, int64_t channels, const Visit& visit) {
  for (int64_t k = 0; k < windows; k += kWindows) {
    const int64_t first = std::min(k, windows - kWindows);
    for (int64_t c = 0; channels >= kLanes<Full> && c < channels; c += kLanes<Full>) {
      visit(Full(), first, std::min(c, channels - kLanes<Full>));
    }
    for (int64_t c = 0; channels < kLanes<Full> && c < channels; ++c) visit(One(), first, c);
  }
}

// What a convolution's kernels need besides the place of their windows.
struct Filters {
  const float* weights;
  int64_t width;      // Of a group.
  int64_t pass_size;  // The weights of one pass.
  Epilogue epilogue;
};

// Sums the passes of a block of windows, by calling add(weights of the pass, sums), and stores
// the results `y_step` apart from y + at.
template <int kWindows, class D, typename Add>
HWY_INLINE void Convolve(D d, const Filters& filters, int64_t channel, int64_t at, int64_t y_step,
                         float* y, const Add& add) {
  hn::Vec<D> sums[size_t{kWindows}];
  TINYRT_UNROLL
  for (int k = 0; k < kWindows; ++k) sums[k] = hn::Zero(d);
  for (int64_t pass = 0;;) {
    add(filters.weights + pass * filters.pass_size + channel, sums);
    if (++pass == filters.width) break;
    if constexpr (kLanes < D >> 1) {
      const hn::RebindToSigned<D> di;
      const auto within = hn::Set(di, static_cast<int32_t>(filters.width - 1));
      const auto next = hn::IndicesFromVec(
          d, hn::Or(hn::AndNot(within, hn::Iota(di, 0)), hn::And(within, hn::Iota(di, 1))));
      TINYRT_UNROLL
      for (int k = 0; k < kWindows; ++k) sums[k] = hn::TableLookupLanes(sums[k], next);
    }
  }
  const Finisher<D> finish(filters.epilogue, channel);
  TINYRT_UNROLL
  for (int k = 0; k < kWindows; ++k, at += y_step) hn::StoreU(finish(sums[k], at), d, y + at);
}

// For windows of any shape. Its arguments are copies, so that the compiler knows that the stores to
// `y` cannot change them.
template <int kWindows>
HWY_FLATTEN HWY_NOINLINE void ConvolveRun(const Run run, const Steps steps, const Filters filters,
                                          const float* image, float* y) {
  ForEachBlock<kWindows>(
      run.windows, steps.channels, [&](auto d, int64_t first, int64_t channel) HWY_ATTR {
        const auto add = [&](const float* pass, auto* sums) HWY_ATTR {
          for (int32_t i = 0; i < run.rows; ++i) {
            const float* x = image + run.x + first * steps.x_window + i * steps.x_row + channel;
            const float* weights = pass + run.weights + i * steps.weight_row;
            for (int32_t j = 0; j < run.columns;
                 ++j, x += steps.x_column, weights += steps.channels) {
              const auto weight = hn::LoadU(d, weights);
              TINYRT_UNROLL
              for (int k = 0; k < kWindows; ++k)
                sums[k] = hn::MulAdd(weight, hn::LoadU(d, x + k * steps.x_window), sums[k]);
            }
          }
        };
        Convolve<kWindows>(d, filters, channel, run.y + first * steps.channels + channel,
                           steps.channels, y, add);
      });
}

// Windows of one line that slide over the same pixels: neighbours, or with a dilation, those that
// are that far apart.
struct Slide {
  int64_t
      x;  // The offset of the first window's first tap on a line of the image. It may be padding.
  int64_t weights;
  int64_t y;
  int32_t rows;
  Span inside;  // Which of the pixels under the windows are not padding.
};

// For windows that are kSize taps wide, with fewer than kSize of padding on either side. Each pixel
// that they share is loaded only once.
template <int kWindows, int kSize, int kStride>
HWY_FLATTEN HWY_NOINLINE void ConvolveSlide(const Slide slide, const Steps steps,
                                            const Filters filters, const float* image, float* y) {
  constexpr int kPixels = (kWindows - 1) * kStride + kSize;
  const Full d;
  for (int64_t c = 0; c < steps.channels; c += kLanes<Full>) {
    const int64_t channel = std::min(c, steps.channels - kLanes<Full>);
    const auto add = [&](const float* pass, auto* sums) HWY_ATTR {
      for (int32_t i = 0; i < slide.rows; ++i) {
        const float* weights = pass + slide.weights + i * steps.weight_row;
        hn::Vec<Full> row[size_t{kSize}];
        TINYRT_UNROLL
        for (int j = 0; j < kSize; ++j) row[j] = hn::LoadU(d, weights + j * steps.channels);
        int64_t x = slide.x + i * steps.x_row + channel;
        TINYRT_UNROLL
        for (int at = 0; at < kPixels; ++at, x += steps.x_column) {
          if ((at < kSize - 1 && at < slide.inside.begin) ||
              (at > kPixels - kSize && at >= slide.inside.end))
            continue;
          const auto pixel = hn::LoadU(d, image + x);
          TINYRT_UNROLL
          for (int k = 0; k < kWindows; ++k) {
            const int j = at - k * kStride;
            if (j >= 0 && j < kSize) sums[k] = hn::MulAdd(row[j], pixel, sums[k]);
          }
        }
      }
    };
    Convolve<kWindows>(d, filters, channel, slide.y + channel, steps.x_column, y, add);
  }
}

using Slider = void (*)(Slide, Steps, Filters, const float*, float*);

template <int kWindows>
Slider SliderFor(const WindowAxis& across) {
  const auto is = [&](int32_t size, int32_t stride) {
    return across.size == size && across.stride == stride;
  };
  if (is(3, 1)) return ConvolveSlide<kWindows, 3, 1>;
  if (is(3, 2)) return ConvolveSlide<kWindows, 3, 2>;
  if (is(5, 1)) return ConvolveSlide<kWindows, 5, 1>;
  if (is(5, 2)) return ConvolveSlide<kWindows, 5, 2>;
  return is(7, 1) ? ConvolveSlide<kWindows, 7, 1> : nullptr;
}

// The kernel for an axis and its number of windows, chosen so that the last slide of a line
// overlaps the one before it least. Null if none suits.
std::pair<Slider, int32_t> ChooseSlider(const WindowAxis& across) {
  std::pair<Slider, int32_t> best = {nullptr, 0};
  if (std::max(across.pad_before, across.pad_after) > (across.size - 1) * across.dilation ||
      (across.dilation > 1 && across.stride > 1))
    return best;
  const int32_t count = across.output / across.dilation;
  const auto cost = [&](int32_t windows) {
    return (count + windows - 1) / windows * (windows + 1);
  };
  for (const auto& [slider, windows] :
       {std::pair(SliderFor<8>(across), 8), std::pair(SliderFor<7>(across), 7),
        std::pair(SliderFor<5>(across), 5)}) {
    if (windows <= count && (best.first == nullptr || cost(windows) < cost(best.second)))
      best = {slider, windows};
  }
  return best;
}

void Forward(const Window& window, int64_t channels, int64_t width, const float* x,
             const float* weights, const Epilogue& epilogue, float* y) {
  const Steps steps(window, channels);
  const Filters filters = {weights, width, window.taps() * channels, epilogue};
  const auto& [down, across] = window;
  const auto [slider, windows] = ChooseSlider(across);
  if (slider == nullptr || channels < kLanes<Full>) {
    ForEachRun(window, channels, [&](const Run& run) HWY_ATTR {
      (run.windows >= 6   ? ConvolveRun<6>
       : run.windows >= 3 ? ConvolveRun<3>
                          : ConvolveRun<1>)(run, steps, filters, x, y);
    });
    return;
  }
  const int32_t pixels = (windows - 1) * across.stride + across.size;
  for (int32_t phase = 0; phase < across.dilation; ++phase) {
    const int32_t count = (across.output - phase + across.dilation - 1) / across.dilation;
    for (int32_t row = 0; row < down.output; ++row) {
      const Span rows = TapsOf(down, row);
      for (int32_t first = 0; first < count; first += windows) {
        const int32_t column = phase + std::min(first, count - windows) * across.dilation;
        const int32_t left = across.Source(column, 0);
        slider({(int64_t{down.Source(row, rows.begin)} * across.input + left) * channels,
                rows.begin * steps.weight_row, (int64_t{row} * across.output + column) * channels,
                rows.end - rows.begin, Within(left, across.dilation, pixels, across.input)},
               steps, filters, x, y);
      }
    }
  }
}

template <bool kMax, int kWindows>
HWY_FLATTEN HWY_NOINLINE void PoolRun(const Run run, const Steps steps, const float* image,
                                      float scale, float* y) {
  ForEachBlock<kWindows>(
      run.windows, steps.channels, [&](auto d, int64_t first, int64_t channel) HWY_ATTR {
        const float* corner = image + run.x + first * steps.x_window + channel;
        hn::Vec<decltype(d)> results[size_t{kWindows}];
        TINYRT_UNROLL
        for (int k = 0; k < kWindows; ++k) {
          results[k] = kMax && run.rows > 0 ? hn::LoadU(d, corner + k * steps.x_window)
                                            : hn::Set(d, kMax ? -INFINITY : 0);
        }
        for (int32_t i = 0; i < run.rows; ++i) {
          const float* x = corner + i * steps.x_row;
          for (int32_t j = 0; j < run.columns; ++j, x += steps.x_column) {
            TINYRT_UNROLL
            for (int k = 0; k < kWindows; ++k) {
              const auto value = hn::LoadU(d, x + k * steps.x_window);
              results[k] = kMax ? hn::IfThenElse(Beats(value, results[k]), value, results[k])
                                : hn::Add(results[k], value);
            }
          }
        }
        TINYRT_UNROLL
        for (int k = 0; k < kWindows; ++k) {
          hn::StoreU(hn::Mul(results[k], hn::Set(d, scale)), d,
                     y + run.y + (first + k) * steps.channels + channel);
        }
      });
}

void MaxPool(const Window& window, int64_t channels, const float* x, float* y) {
  ForEachRun(window, channels, [&](const Run& run) HWY_ATTR {
    (run.windows >= 4 ? PoolRun<true, 4> : PoolRun<true, 1>)(run, {window, channels}, x, 1, y);
  });
}

// Like PoolRun(), for average pools whose windows are too large to sum accurately in one float.
HWY_FLATTEN HWY_NOINLINE void AverageLargeWindows(const Run run, const Steps steps,
                                                  const float* image, float scale, float* y) {
  ForEachBlock<1>(
      run.windows, steps.channels, [&](auto d, int64_t window, int64_t channel) HWY_ATTR {
        constexpr int64_t kWidth = kLanes<decltype(d)>;
        float* average = y + run.y + window * steps.channels + channel;
        hn::StoreU(hn::Zero(d), d, average);
        const float* corner = image + run.x + window * steps.x_window + channel;
        SumRows(int64_t{run.rows} * run.columns, kWidth, average,
                [&](SumBlock taps, float* sums) HWY_ATTR {
                  auto sum = hn::LoadU(d, sums);
                  const float* line = corner + taps.first_row / run.columns * steps.x_row;
                  int64_t j = taps.first_row % run.columns;
                  for (int64_t left = taps.rows; left > 0; line += steps.x_row, j = 0) {
                    const int64_t end = std::min<int64_t>(j + left, run.columns);
                    for (left -= end - j; j < end; ++j)
                      sum = hn::Add(sum, hn::LoadU(d, line + j * steps.x_column));
                  }
                  hn::StoreU(sum, d, sums);
                });
        hn::StoreU(hn::Mul(hn::LoadU(d, average), hn::Set(d, scale)), d, average);
      });
}

void AveragePool(const Window& window, int64_t channels, bool count_padding, const float* x,
                 float* y) {
  ForEachRun(window, channels, [&](const Run& run) HWY_ATTR {
    const float scale = 1 / (static_cast<float>(window.y.Taps(run.row, count_padding)) *
                             static_cast<float>(window.x.Taps(run.column, count_padding)));
    const auto small = run.windows >= 4 ? PoolRun<false, 4> : PoolRun<false, 1>;
    const bool large = int64_t{run.rows} * run.columns > kMaxFloatTerms;
    (large ? AverageLargeWindows : small)(run, {window, channels}, x, scale, y);
  });
}

// Calls `visit(d, tap, output, input, count)` for each output row, tap and vector of channels.
// `count` is the number of windows in the row whose tap falls on the image. The other three numbers
// are offsets into the weights, the output and the input, for the first of those windows.
template <typename Visit>
HWY_INLINE void ForEachLine(const Window& window, int64_t channels, const Visit& visit) {
  const auto& [down, across] = window;
  for (int32_t row = 0; row < down.output; ++row) {
    const Span rows = TapsOf(down, row);
    for (int32_t j = 0; j < across.size; ++j) {
      const Span windows = WindowsOf(across, j);
      for (int32_t i = rows.begin; i < rows.end; ++i) {
        const int64_t tap = (i * across.size + j) * channels;
        const int64_t output = (int64_t{row} * across.output + windows.begin) * channels;
        const int64_t input =
            (int64_t{down.Source(row, i)} * across.input + across.Source(windows.begin, j)) *
            channels;
        int64_t c = 0;
        for (; c + kLanes<Full> <= channels; c += kLanes<Full>)
          visit(Full(), tap + c, output + c, input + c, windows.end - windows.begin);
        for (; c < channels; ++c)
          visit(One(), tap + c, output + c, input + c, windows.end - windows.begin);
      }
    }
  }
}

void InputGradient(const Window& window, int64_t channels, const float* dy, const float* weights,
                   float* dx) {
  std::fill_n(dx, window.input_pixels() * channels, 0.0F);
  const int64_t step = channels * window.x.stride;
  ForEachLine(window, channels,
              [=](auto d, int64_t tap, int64_t output, int64_t input, int32_t count) HWY_ATTR {
                const auto weight = hn::LoadU(d, weights + tap);
                for (; count > 0; --count, output += channels, input += step) {
                  hn::StoreU(
                      hn::MulAdd(weight, hn::LoadU(d, dy + output), hn::LoadU(d, dx + input)), d,
                      dx + input);
                }
              });
}

void WeightGradient(const Window& window, int64_t channels, const float* dy, const float* x,
                    float* sums) {
  const int64_t step = channels * window.x.stride;
  ForEachLine(window, channels,
              [=](auto d, int64_t tap, int64_t output, int64_t input, int32_t count) HWY_ATTR {
                auto sum = hn::Zero(d);
                for (; count > 0; --count, output += channels, input += step) {
                  sum = hn::MulAdd(hn::LoadU(d, dy + output), hn::LoadU(d, x + input), sum);
                }
                hn::StoreU(hn::Add(sum, hn::LoadU(d, sums + tap)), d, sums + tap);
              });
}

const DepthwiseKernels* Table() {
  static constexpr DepthwiseKernels kTable = {kLanes<Full>, Forward,       MaxPool,
                                              AveragePool,  InputGradient, WeightGradient};
  return &kTable;
}

}  // namespace
}  // namespace tinyrt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(modernize-avoid-c-arrays)

#if HWY_ONCE
namespace tinyrt::cpu {

HWY_EXPORT(Table);
const DepthwiseKernels& Depthwise() { return *HWY_DYNAMIC_DISPATCH(Table)(); }

}  // namespace tinyrt::cpu
#endif
