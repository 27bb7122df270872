// Kernels on lines of consecutive floats, such as the channels of a pixel or the scores of a query.
#ifndef TINYRT_BACKENDS_CPU_KERNELS_LINES_H_
#define TINYRT_BACKENDS_CPU_KERNELS_LINES_H_

#include <cstdint>
#include <utility>

#include "backends/cpu/kernels/pointwise.h"

namespace tinyrt::cpu {

// The operands of softmax(x * factor + mask).
struct Scores {
  float factor = 1;
  const float* mask = nullptr;  // May be null.
  bool nan_is_zero = false;     // Whether a result that is NaN becomes 0.
};

struct LineKernels {
  // y = (x - mean) / deviation * scale + bias, where `scale` and `bias` may be null. Returns the
  // mean and the inverse deviation.
  std::pair<float, float> (*standardise)(const float* x, int64_t length, float epsilon,
                                         const float* scale, const float* bias, float* y);
  // `y` may be `x`.
  void (*softmax)(const float* x, int64_t length, const Scores& scores, float* y);
  // Where the first largest element of each line is. NaN counts as the largest.
  void (*find_largest)(const float* x, int64_t lines, int64_t length, int64_t* positions);

  // Each line of `y` is a weighted sum of `taps` lines of `x`. `sources` and `weights` are the
  // Resample op's tables of line numbers and weights.
  void (*resample)(const int32_t* sources, const float* weights, int64_t taps, const float* x,
                   int64_t lines, int64_t length, float* y);

  // Copies a matrix of any strides into lines that are `stride` apart. This also transposes.
  void (*copy)(Plane<const float> x, int64_t lines, int64_t length, float* y, int64_t stride);
};

const LineKernels& Lines();

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_KERNELS_LINES_H_
