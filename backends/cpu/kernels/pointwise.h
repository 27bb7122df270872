// Kernels that treat each element alone. An output may be the same memory as an input.
#ifndef TINYRT_BACKENDS_CPU_KERNELS_POINTWISE_H_
#define TINYRT_BACKENDS_CPU_KERNELS_POINTWISE_H_

#include <cstdint>

#include "plugin/random.h"
#include "plugin/update.h"

namespace tinyrt::cpu {

struct PointwiseKernels {
  // `b` is as long as `a`, or is one number if `scalar_b`.
  using Binary = void (*)(const float* a, const float* b, bool scalar_b, int64_t count, float* y);

  Binary add;
  Binary subtract;
  Binary multiply;
  Binary divide;
  Binary relu_gradient;  // (dy, y)
  void (*relu)(const float* x, int64_t count, float* y);

  // Adds `rows` rows of `length` floats, `stride` apart, to `sums`, in order.
  void (*add_rows)(const float* x, int64_t rows, int64_t stride, int64_t length, float* sums);

  // Element i has the index first + i * stride in the mask.
  void (*dropout)(const float* x, DropoutMask mask, uint32_t first, uint32_t stride, int64_t count,
                  float* y);

  void (*sgd)(SgdRule rule, float rate, const float* gradient, int64_t count, float* weight,
              float* velocity);
  void (*adam)(AdamRule rule, AdamRule::Step step, const float* gradient, int64_t count,
               float* weight, float* first, float* second);
};

const PointwiseKernels& Pointwise();

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_KERNELS_POINTWISE_H_
