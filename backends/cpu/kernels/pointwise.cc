// Plain loops, which the compiler vectorises for each instruction set.
#include "backends/cpu/kernels/pointwise.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <type_traits>

#include "backends/cpu/kernels/fast_math.h"
#include "backends/cpu/kernels/sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/pointwise.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

// Each of these templates makes its operation a constant, so that the switch on it folds away.

template <Operation kOperation>
HWY_FLATTEN void CombineAs(Plane<const float> a, Plane<const float> b, int64_t rows,
                           int64_t columns, float* y) {
  for (int64_t row = 0; row < rows; ++row, a.data += a.row, b.data += b.row, y += columns) {
    const float first_a = *a.data;
    const float first_b = *b.data;
    if (a.column == 1 && b.column == 1) {
      for (int64_t i = 0; i < columns; ++i) y[i] = Combine(kOperation, a.data[i], b.data[i]);
    } else if (a.column == 1 && b.column == 0) {
      for (int64_t i = 0; i < columns; ++i) y[i] = Combine(kOperation, a.data[i], first_b);
    } else if (a.column == 0 && b.column == 1) {
      for (int64_t i = 0; i < columns; ++i) y[i] = Combine(kOperation, first_a, b.data[i]);
    } else {
      for (int64_t i = 0; i < columns; ++i)
        y[i] = Combine(kOperation, a.data[i * a.column], b.data[i * b.column]);
    }
  }
}

template <size_t... kIndices>
constexpr auto Combiners(std::index_sequence<kIndices...> /*all*/) {
  return std::array{CombineAs<static_cast<Operation>(kIndices)>...};
}

void CombinePlanes(Operation operation, Plane<const float> a, Plane<const float> b, int64_t rows,
                   int64_t columns, float* y) {
  static constexpr auto kAll =
      Combiners(std::make_index_sequence<static_cast<size_t>(Operation::kReluGrad) + 1>());
  kAll[static_cast<size_t>(operation)](a, b, rows, columns, y);
}

// Applies the activation, or computes its gradient if `dy` is not null. With kFunction of kNone,
// the function is chosen at run time and the loop does not vectorise.
template <Function kFunction>
HWY_FLATTEN void ActivateAs(Activation activation, const float* dy, const float* x, int64_t count,
                            float* y) {
  using Math = std::conditional_t<kFunction == Function::kNone, LibraryMath, FastMath>;
  if constexpr (kFunction != Function::kNone) activation.function = kFunction;
  if (dy == nullptr) {
    for (int64_t i = 0; i < count; ++i) y[i] = activation.Of<Math>(x[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) y[i] = dy[i] * activation.SlopeAt<Math>(x[i]);
  }
}

template <Function... kFunctions>
auto ActivatorFor(Function function) {
  auto* kernel = ActivateAs<Function::kNone>;
  ((kernel = function == kFunctions ? ActivateAs<kFunctions> : kernel), ...);
  return kernel;
}

void ActivationGradient(Activation activation, const float* dy, const float* x, int64_t count,
                        float* dx) {
  using enum Function;
  ActivatorFor<kRound, kRelu, kClamp, kLeakyRelu, kHardSigmoid, kHardSwish, kSigmoid, kSwish, kTanh,
               kGelu, kGeluTanh, kMish, kErf, kExp, kSqrt, kNeg, kAbs, kReciprocal>(
      activation.function)(activation, dy, x, count, dx);
}

void Activate(Activation activation, const float* x, int64_t count, float* y) {
  ActivationGradient(activation, nullptr, x, count, y);
}

constexpr int64_t kPartialSums = 16;

// Sums term(i) for i in [begin, end). Several partial sums vectorise, and round less than one.
template <typename Term>
HWY_INLINE float ShortSum(int64_t begin, int64_t end, const Term& term) {
  std::array<float, kPartialSums> sums{};
  int64_t at = begin;
  for (; at + kPartialSums <= end; at += kPartialSums) {
    for (int64_t i = 0; i < kPartialSums; ++i) sums[static_cast<size_t>(i)] += term(at + i);
  }
  float sum = at == begin ? 0 : std::accumulate(sums.begin(), sums.end(), 0.0F);
  for (; at < end; ++at) sum += term(at);
  return sum;
}

template <typename Term>
HWY_INLINE float SumOf(int64_t count, const Term& term) {
  if (count <= kPartialSums * kMaxFloatTerms) return ShortSum(0, count, term);
  constexpr int64_t kBlock = kPartialSums * kBlockTerms;
  double total = 0;
  for (int64_t at = 0; at < count; at += kBlock)
    total += ShortSum(at, std::min(at + kBlock, count), term);
  return static_cast<float>(total);
}

template <typename Total>
HWY_FLATTEN void SumInto(const float* x, int64_t rows, int64_t columns, Plane<Total> y) {
  // Converting to double costs more than adding, so rows that go into the same totals are first
  // added as floats, four at a time.
  if (std::is_same_v<Total, double> && y.row == 0 && y.column == 1) {
    for (; rows >= 4; rows -= 4, x += 4 * columns) {
      for (int64_t i = 0; i < columns; ++i)
        y.data[i] += (x[i] + x[columns + i]) + (x[2 * columns + i] + x[3 * columns + i]);
    }
  }
  for (int64_t row = 0; row < rows; ++row, x += columns, y.data += y.row) {
    if (y.column == 0) {
      *y.data += SumOf(columns, [=](int64_t i) { return x[i]; });
    } else {
      for (int64_t i = 0; i < columns; ++i) y.data[i] += x[i];
    }
  }
}

HWY_INLINE void AddFewRows(const float* x, int64_t rows, int64_t stride, int64_t length,
                           float* HWY_RESTRICT sums) {
  // With many rows, keep the running sums in registers. In memory, each row would have to wait for
  // the previous row's store.
  constexpr int64_t kWidth = 32;
  int64_t first = 0;
  for (; rows >= 8 && first + kWidth <= length; first += kWidth) {
    std::array<float, kWidth> kept{};
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < kWidth; ++i)
        kept[static_cast<size_t>(i)] += x[row * stride + first + i];
    }
    for (int64_t i = 0; i < kWidth; ++i) sums[first + i] += kept[static_cast<size_t>(i)];
  }
  for (int64_t row = 0; first < length && row < rows; ++row) {
    for (int64_t i = first; i < length; ++i) sums[i] += x[row * stride + i];
  }
}

HWY_FLATTEN void AddRows(const float* x, int64_t rows, int64_t stride, int64_t length,
                         float* totals) {
  SumRows(rows, length, totals, [=](SumBlock block, float* sums) HWY_ATTR {
    AddFewRows(x + block.first_row * stride + block.first_column, block.rows, stride, block.columns,
               sums);
  });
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
  static constexpr PointwiseKernels kTable = {CombinePlanes,
                                              SumInto<float>,
                                              SumInto<double>,
                                              Activate,
                                              ActivationGradient,
                                              AddRows,
                                              Dropout,
                                              Sgd,
                                              Adam};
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
