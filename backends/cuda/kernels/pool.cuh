// Windows over images. A gradient gathers: each input asks the windows that hold it.
#ifndef TINYRT_BACKENDS_CUDA_KERNELS_POOL_CUH_
#define TINYRT_BACKENDS_CUDA_KERNELS_POOL_CUH_

#include "backends/cuda/kernels/common.cuh"

// NOLINTBEGIN(misc-definitions-in-headers,modernize-avoid-c-arrays)
namespace tinyrt::cuda {

__device__ inline int32_t InputIndex(const Window& window, int32_t channels, const Position& at,
                                     int32_t y, int32_t x) {
  return ((at.image * window.y.input + y) * window.x.input + x) * channels + at.channel;
}

// Calls `visit` with the index of each input of the window at `row` and `column`.
template <typename Visit>
__device__ void ForEachTap(const PoolArgs& p, const Position& at, int32_t row, int32_t column,
                           Visit visit) {
  for (int32_t i = 0; i < p.window.y.size; ++i) {
    for (int32_t j = 0; j < p.window.x.size; ++j) {
      const int32_t y = p.window.y.Source(row, i);
      const int32_t x = p.window.x.Source(column, j);
      if (p.window.y.Inside(y) && p.window.x.Inside(x))
        visit(InputIndex(p.window, p.channels, at, y, x));
    }
  }
}

// The windows along one axis that hold a position are those from first to last that Holds().
struct Holders {
  __device__ Holders(const WindowAxis& axis, int32_t position)
      : padded(position + axis.pad_before) {
    const int32_t earliest = padded - (axis.size - 1) * axis.dilation;
    first = earliest <= 0 ? 0 : (earliest + axis.stride - 1) / axis.stride;
    last = padded / axis.stride < axis.output ? padded / axis.stride : axis.output - 1;
  }
  __device__ bool Holds(const WindowAxis& axis, int32_t window) const {
    return (padded - window * axis.stride) % axis.dilation == 0;
  }

  int32_t padded;
  int32_t first;
  int32_t last;
};

// Sums `share(row, column) * dy` over the windows that hold the input `at`.
template <typename Share>
__device__ float GatherGradient(const PoolArgs& p, const Position& at, Share share) {
  const Holders rows(p.window.y, at.y);
  const Holders columns(p.window.x, at.x);
  float sum = 0;
  for (int32_t row = rows.first; row <= rows.last; ++row) {
    for (int32_t column = columns.first; column <= columns.last; ++column) {
      if (!rows.Holds(p.window.y, row) || !columns.Holds(p.window.x, column)) continue;
      const int32_t pixel = (at.image * p.window.y.output + row) * p.window.x.output + column;
      const float part = share(row, column);
      if (part != 0) sum += part * p.dy[pixel * p.channels + at.channel];
    }
  }
  return sum;
}

// The first of the largest, or -1 if a dilated window steps over the whole input.
__device__ inline int32_t Winner(const PoolArgs& p, const Position& at, int32_t row,
                                 int32_t column) {
  int32_t winner = -1;
  float best = 0;
  ForEachTap(p, at, row, column, [&](int32_t index) {
    const float value = p.x[index];
    if (winner < 0 || value > best) {
      winner = index;
      best = value;
    }
  });
  return winner;
}

__device__ inline float InverseDivisor(const PoolArgs& p, int32_t row, int32_t column) {
  return 1 / (static_cast<float>(p.window.y.Taps(row, p.count_padding)) *
              static_cast<float>(p.window.x.Taps(column, p.count_padding)));
}

TINYRT_KERNEL(MaxPool) {
  const int32_t i = ThreadIndex();
  if (i >= p.count) return;
  const Position at(i, p.window.y.output, p.window.x.output, p.channels);
  const int32_t winner = Winner(p, at, at.y, at.x);
  p.result[i] = winner < 0 ? -INFINITY : p.x[winner];
}

TINYRT_KERNEL(MaxPoolGrad) {
  const int32_t i = ThreadIndex();
  if (i >= p.count) return;
  const Position at(i, p.window.y.input, p.window.x.input, p.channels);
  p.result[i] = GatherGradient(p, at, [&](int32_t row, int32_t column) {
    return Winner(p, at, row, column) == i ? 1.0F : 0.0F;
  });
}

TINYRT_KERNEL(AveragePool) {
  const int32_t i = ThreadIndex();
  if (i >= p.count) return;
  const Position at(i, p.window.y.output, p.window.x.output, p.channels);
  float sum = 0;
  ForEachTap(p, at, at.y, at.x, [&](int32_t index) { sum += p.x[index]; });
  p.result[i] = sum * InverseDivisor(p, at.y, at.x);
}

TINYRT_KERNEL(AveragePoolGrad) {
  const int32_t i = ThreadIndex();
  if (i >= p.count) return;
  const Position at(i, p.window.y.input, p.window.x.input, p.channels);
  p.result[i] = GatherGradient(
      p, at, [&](int32_t row, int32_t column) { return InverseDivisor(p, row, column); });
}

TINYRT_KERNEL(Pad) {
  const int32_t i = ThreadIndex();
  if (i >= p.count) return;
  const Position at(i, p.window.y.output, p.window.x.output, p.channels);
  const int32_t y = p.window.y.Source(at.y, 0);
  const int32_t x = p.window.x.Source(at.x, 0);
  const bool inside = p.window.y.Inside(y) && p.window.x.Inside(x);
  p.y[i] = inside ? p.x[InputIndex(p.window, p.channels, at, y, x)] : 0;
}

}  // namespace tinyrt::cuda
// NOLINTEND(misc-definitions-in-headers,modernize-avoid-c-arrays)

#endif  // TINYRT_BACKENDS_CUDA_KERNELS_POOL_CUH_
