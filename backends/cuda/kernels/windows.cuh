// Finds the windows of a pool that hold a pixel, for the pool's gradient to gather from.
#ifndef TINYRT_BACKENDS_CUDA_KERNELS_WINDOWS_CUH_
#define TINYRT_BACKENDS_CUDA_KERNELS_WINDOWS_CUH_

#include "backends/cuda/kernels/common.cuh"

// NOLINTBEGIN(misc-definitions-in-headers,modernize-avoid-c-arrays)
namespace tinyrt::cuda {

// Calls `visit(window, tap)` for each window along one axis that holds `position`.
template <typename Visit>
__device__ void ForEachWindowAlong(const WindowAxis& axis, const Divisor& stride,
                                   const Divisor& dilation, int32_t position, Visit visit) {
  const int32_t padded = position + axis.pad_before;
  const int32_t earliest = padded - (axis.size - 1) * axis.dilation;
  const int32_t last = stride.Quotient(padded);
  TINYRT_KEEP_LOOP
  for (int32_t window = earliest <= 0 ? 0 : stride.Quotient(earliest + axis.stride - 1);
       window <= last && window < axis.output; ++window) {
    const int32_t distance = padded - window * axis.stride;
    if (dilation.Remainder(distance) == 0) visit(window, dilation.Quotient(distance));
  }
}

// Calls `visit(row, column, tap)` for each window that holds the input at `y` and `x`.
template <typename Visit>
__device__ void ForEachWindowAround(const Pooling& pooling, int32_t y, int32_t x, Visit visit) {
  const Window& window = pooling.window;
  ForEachWindowAlong(
      window.y, pooling.stride[0], pooling.dilation[0], y, [&](int32_t row, int32_t i) {
        ForEachWindowAlong(
            window.x, pooling.stride[1], pooling.dilation[1], x,
            [&](int32_t column, int32_t j) { visit(row, column, i * window.x.size + j); });
      });
}

}  // namespace tinyrt::cuda
// NOLINTEND(misc-definitions-in-headers,modernize-avoid-c-arrays)

#endif  // TINYRT_BACKENDS_CUDA_KERNELS_WINDOWS_CUH_
