// Plain loops, which the compiler vectorises for each instruction set.
#include "backends/cpu/kernels/pointwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/pointwise.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float Plus(float a, float b) { return a + b; }
HWY_INLINE float Minus(float a, float b) { return a - b; }
HWY_INLINE float Times(float a, float b) { return a * b; }
HWY_INLINE float Over(float a, float b) { return a / b; }
HWY_INLINE float IfPositive(float dy, float y) { return y > 0 ? dy : 0; }

template <float (*kFunction)(float, float)>
void Binary(const float* a, const float* b, bool scalar_b, int64_t count, float* y) {
  if (scalar_b) {
    const float scalar = *b;
    for (int64_t i = 0; i < count; ++i) y[i] = kFunction(a[i], scalar);
  } else {
    for (int64_t i = 0; i < count; ++i) y[i] = kFunction(a[i], b[i]);
  }
}

void Relu(const float* x, int64_t count, float* y) {
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i];
}

void AddRows(const float* x, int64_t rows, int64_t stride, int64_t length,
             float* HWY_RESTRICT sums) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < length; ++i) sums[i] += x[row * stride + i];
  }
}

void Dropout(const float* x, DropoutMask mask, uint32_t first, uint32_t stride, int64_t count,
             float* y) {
  for (int64_t i = 0; i < count; ++i, first += stride) y[i] = x[i] * mask(first);
}

void Sgd(SgdRule rule, float rate, const float* gradient, int64_t count, float* HWY_RESTRICT weight,
         float* HWY_RESTRICT velocity) {
  for (int64_t i = 0; i < count; ++i) rule.Apply(rate, gradient[i], weight[i], velocity[i]);
}

void Adam(AdamRule rule, AdamRule::Step step, const float* gradient, int64_t count,
          float* HWY_RESTRICT weight, float* HWY_RESTRICT first, float* HWY_RESTRICT second) {
  for (int64_t i = 0; i < count; ++i) rule.Apply(step, gradient[i], weight[i], first[i], second[i]);
}

const PointwiseKernels* Table() {
  static constexpr PointwiseKernels kTable = {
      Binary<Plus>, Binary<Minus>, Binary<Times>, Binary<Over>, Binary<IfPositive>,
      Relu,         AddRows,       Dropout,       Sgd,          Adam};
  return &kTable;
}

}  // namespace
}  // namespace tinyrt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tinyrt::cpu {

HWY_EXPORT(Table);
const PointwiseKernels& Pointwise() { return *HWY_DYNAMIC_DISPATCH(Table)(); }

}  // namespace tinyrt::cpu
#endif
