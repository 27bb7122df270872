// Plain loops with the channels innermost, which the compiler vectorises for each instruction set.
#include "backends/cpu/kernels/image.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/kernels/sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/image.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

// Calls `visit(row, column, offset of the pixel)` for each output pixel.
template <typename Visit>
HWY_INLINE void ForEachWindow(const Pool& pool, const Visit& visit) {
  int64_t offset = 0;
  for (int32_t row = 0; row < pool.window.y.output; ++row) {
    for (int32_t column = 0; column < pool.window.x.output; ++column, offset += pool.channels) {
      visit(row, column, offset);
    }
  }
}

// Calls `visit(tap, offset of the pixel)` for each input pixel of one window, numbered from 0.
template <typename Visit>
HWY_INLINE void ForEachTap(const Pool& pool, int32_t row, int32_t column, const Visit& visit) {
  const auto& [rows, columns] = pool.window;
  int32_t tap = 0;
  for (int32_t i = 0; i < rows.size; ++i) {
    for (int32_t j = 0; j < columns.size; ++j) {
      const int32_t y = rows.Source(row, i);
      const int32_t x = columns.Source(column, j);
      if (rows.Inside(y) && columns.Inside(x)) {
        visit(tap++, (int64_t{y} * columns.input + x) * pool.channels);
      }
    }
  }
}

float InverseDivisor(const Pool& pool, int32_t row, int32_t column) {
  return 1 / (static_cast<float>(pool.window.y.Taps(row, pool.count_padding)) *
              static_cast<float>(pool.window.x.Taps(column, pool.count_padding)));
}

HWY_INLINE void KeepBetter(const float* x, int32_t tap, int64_t channels, float* HWY_RESTRICT best,
                           int32_t* HWY_RESTRICT winner) {
  for (int64_t c = 0; c < channels; ++c) {
    const float value = x[c];
    const float before = best[c];
    const bool beats = value > before || std::isnan(value);
    // Taps come in rising order, so max() keeps the latest winner. A conditional assignment would
    // compile to a masked store.
    winner[c] = std::max(winner[c], beats ? tap : 0);
    best[c] = beats ? value : before;
  }
}

void MaxPoolGradient(const Pool& pool, const float* dy, const float* x, void* scratch, float* dx) {
  const int64_t channels = pool.channels;
  auto* best = static_cast<float*>(scratch);
  auto* winner = static_cast<int32_t*>(scratch) + channels;
  std::fill_n(dx, pool.window.input_pixels() * channels, 0.0F);
  ForEachWindow(pool, [&](int32_t row, int32_t column, int64_t from) HWY_ATTR {
    std::fill_n(winner, channels, 0);
    ForEachTap(pool, row, column, [&](int32_t tap, int64_t at) HWY_ATTR {
      if (tap == 0) std::copy_n(x + at, channels, best);
      KeepBetter(x + at, tap, channels, best, winner);
    });
    ForEachTap(pool, row, column, [&](int32_t tap, int64_t at) HWY_ATTR {
      for (int64_t c = 0; c < channels; ++c) {
        const float gradient = dy[from + c];
        dx[at + c] += winner[c] == tap ? gradient : 0;
      }
    });
  });
}

void AveragePoolGradient(const Pool& pool, const float* dy, float* dx) {
  const int64_t channels = pool.channels;
  std::fill_n(dx, pool.window.input_pixels() * channels, 0.0F);
  ForEachWindow(pool, [&](int32_t row, int32_t column, int64_t from) HWY_ATTR {
    const float scale = InverseDivisor(pool, row, column);
    ForEachTap(pool, row, column, [&](int32_t /*tap*/, int64_t to) HWY_ATTR {
      for (int64_t c = 0; c < channels; ++c) dx[to + c] += dy[from + c] * scale;
    });
  });
}

void Unpool(const Pool& pool, const float* dy, const uint8_t* winners, float* dx) {
  namespace hn = hwy::HWY_NAMESPACE;
  const int64_t channels = pool.channels;
  const int64_t line = pool.window.x.input * channels;
  // An odd last row or column is in no window.
  if (pool.window.input_pixels() != 4 * pool.window.output_pixels()) {
    std::fill_n(dx, pool.window.y.input * line, 0.0F);
  }
  ForEachWindow(pool, [&](int32_t row, int32_t column, int64_t from) HWY_ATTR {
    float* corner = dx + 2 * (row * line + column * channels);
    int64_t c = 0;
    const auto scatter = [&](auto d) HWY_ATTR {
      const hn::RebindToSigned<decltype(d)> di;
      const auto lanes = static_cast<int64_t>(hn::Lanes(d));
      for (; c + lanes <= channels; c += lanes) {
        const auto gradient = hn::LoadU(d, dy + from + c);
        const auto winner =
            hn::PromoteTo(di, hn::LoadU(hn::Rebind<uint8_t, decltype(d)>(), winners + from + c));
        for (int32_t tap = 0; tap < 4; ++tap) {
          const auto won = hn::RebindMask(d, hn::Eq(winner, hn::Set(di, tap)));
          hn::StoreU(hn::IfThenElseZero(won, gradient), d,
                     corner + tap / 2 * line + tap % 2 * channels + c);
        }
      }
    };
    scatter(hn::ScalableTag<float>());
    scatter(hn::CappedTag<float, 1>());
  });
}

// Calls `visit(offset in the image, channel within the block)` for each float of a block of pixels.
template <typename Visit>
HWY_INLINE void ForEachFloat(const SumBlock& block, int64_t channels, const Visit& visit) {
  for (int64_t pixel = block.first_row; pixel < block.first_row + block.rows; ++pixel) {
    for (int64_t c = 0; c < block.columns; ++c) visit(pixel * channels + block.first_column + c, c);
  }
}

HWY_FLATTEN void Moments(ImageSize size, const float* x, float* HWY_RESTRICT moments) {
  const int64_t channels = size.channels;
  std::fill_n(moments, 2 * channels, 0.0F);
  SumRows(size.pixels, channels, moments, [=](SumBlock block, float* sums) HWY_ATTR {
    ForEachFloat(block, channels, [=](int64_t at, int64_t c) HWY_ATTR { sums[c] += x[at]; });
  });
  for (int64_t c = 0; c < channels; ++c) moments[c] /= static_cast<float>(size.pixels);
  SumRows(size.pixels, channels, moments + channels, [=](SumBlock block, float* sums) HWY_ATTR {
    ForEachFloat(block, channels, [=](int64_t at, int64_t c) HWY_ATTR {
      const float distance = x[at] - moments[block.first_column + c];
      sums[c] += distance * distance;
    });
  });
}

HWY_FLATTEN void GradientSums(ImageSize size, const float* dy, const float* x, const float* center,
                              float* HWY_RESTRICT totals) {
  std::fill_n(totals, 2 * size.channels, 0.0F);
  SumRows<2>(size.pixels, size.channels, totals, [=](SumBlock block, float* sums) HWY_ATTR {
    ForEachFloat(block, size.channels, [=](int64_t at, int64_t c) HWY_ATTR {
      sums[c] += dy[at];
      sums[block.columns + c] += dy[at] * (x[at] - center[block.first_column + c]);
    });
  });
}

void ApplyAffine(ImageSize size, const float* x, Affine affine, bool relu, float* HWY_RESTRICT y) {
  const float floor = relu ? 0 : -std::numeric_limits<float>::infinity();
  for (int64_t at = 0; at < size.size(); at += size.channels) {
    for (int64_t c = 0; c < size.channels; ++c) {
      const float value = (x[at + c] - affine.center[c]) * affine.slope[c] + affine.shift[c];
      y[at + c] = value < floor ? floor : value;
    }
  }
}

void AffineGradient(ImageSize size, const float* dy, const float* factor, const float* x,
                    Affine affine, float* HWY_RESTRICT dx) {
  for (int64_t at = 0; at < size.size(); at += size.channels) {
    for (int64_t c = 0; c < size.channels; ++c) {
      dx[at + c] = dy[at + c] * factor[c] + (x[at + c] - affine.center[c]) * affine.slope[c] +
                   affine.shift[c];
    }
  }
}

const ImageKernels* Table() {
  static constexpr ImageKernels kTable = {MaxPoolGradient, AveragePoolGradient, Unpool,
                                          Moments,         GradientSums,        ApplyAffine,
                                          AffineGradient};
  return &kTable;
}

}  // namespace
}  // namespace tinyrt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tinyrt::cpu {

HWY_EXPORT(Table);
const ImageKernels& Images() { return *HWY_DYNAMIC_DISPATCH(Table)(); }

}  // namespace tinyrt::cpu
#endif
