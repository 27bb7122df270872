#include "backends/cpu/kernels/lines.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/kernels/fast_math.h"
#include "backends/cpu/kernels/sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/lines.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "backends/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

HWY_INLINE V All(float value) { return hn::Set(Full(), value); }

// Sums term(part, i) over the vectors of a line. A long line is totalled in doubles; see sums.h.
template <typename Term>
HWY_INLINE float SumOf(int64_t length, const Term& term) {
  constexpr int64_t kBlock = kBlockTerms * kLanes<Full>;
  double total = 0;
  for (int64_t first = 0; first < length; first += kBlock) {
    V sum = All(0);
    ForEachVector<Full>(std::min(kBlock, length - first), [&](auto part, int64_t i) HWY_ATTR {
      sum = hn::Add(sum, part.Or(term(part, first + i), All(0)));
    });
    total += hn::GetLane(hn::SumOfLanes(Full(), sum));
  }
  return static_cast<float>(total);
}

HWY_FLATTEN std::pair<float, float> Standardise(const float* x, int64_t length, float epsilon,
                                                const float* scale, const float* bias, float* y) {
  const auto size = static_cast<float>(length);
  const auto from = [&](float centre, auto part, int64_t i)
                        HWY_ATTR { return hn::Sub(part.Load(x + i), All(centre)); };
  // Summing differences from x[0] keeps the precision that a large mean would otherwise cost.
  const float first = x[0];
  const float mean = first + SumOf(length, [&](auto part, int64_t i) HWY_ATTR {
                               return from(first, part, i);
                             }) / size;
  const float squares = SumOf(length, [&](auto part, int64_t i) HWY_ATTR {
    return hn::Mul(from(mean, part, i), from(mean, part, i));
  });
  const float inverse = 1 / std::sqrt(squares / size + epsilon);
  ForEachVector<Full>(length, [&](auto part, int64_t i) HWY_ATTR {
    V value = hn::Mul(from(mean, part, i), All(inverse));
    if (scale != nullptr) value = hn::Mul(value, part.Load(scale + i));
    if (bias != nullptr) value = hn::Add(value, part.Load(bias + i));
    part.Store(value, y + i);
  });
  return {mean, inverse};
}

// FastMath::Exp() for a vector, where no element is above zero.
HWY_INLINE V ExpOfNegative(V x) {
  const hn::RebindToUnsigned<Full> bits;
  const V rounded = hn::MulAdd(x, All(FastMath::kLog2OfE), All(FastMath::kRounder));
  const V n = hn::Sub(rounded, All(FastMath::kRounder));
  const V r =
      hn::NegMulAdd(n, All(FastMath::kLog2Low), hn::NegMulAdd(n, All(FastMath::kLog2High), x));
  V series = All(1.0F / 5040);
  TINYRT_UNROLL
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    series = hn::MulAdd(series, r, All(term));
  const auto power = hn::ShiftLeft<23>(hn::Add(hn::BitCast(bits, rounded), hn::Set(bits, 127)));
  return hn::IfThenZeroElse(hn::Lt(x, All(FastMath::kLeastExponent)),
                            hn::Mul(series, hn::BitCast(Full(), power)));
}

HWY_FLATTEN void Softmax(const float* x, int64_t length, const Scores& given, float* y) {
  const Scores scores = given;
  const auto score = [&](auto part, int64_t i) HWY_ATTR {
    const V mask = scores.mask != nullptr ? part.Load(scores.mask + i) : All(0);
    return hn::MulAdd(part.Load(x + i), All(scores.factor), mask);
  };
  V most = All(-INFINITY);
  ForEachVector<Full>(length, [&](auto part, int64_t i) HWY_ATTR {
    most = hn::Max(part.Or(score(part, i), most), most);
  });
  most = hn::MaxOfLanes(Full(), most);
  const float sum = SumOf(length, [&](auto part, int64_t i) HWY_ATTR {
    const V power = ExpOfNegative(hn::Sub(score(part, i), most));
    part.Store(power, y + i);
    return power;
  });
  if (scores.nan_is_zero && std::isnan(sum)) {
    std::fill_n(y, length, 0.0F);
    return;
  }
  const V inverse = All(1 / sum);
  ForEachVector<Full>(length, [&](auto part, int64_t i) HWY_ATTR {
    part.Store(hn::Mul(part.Load(y + i), inverse), y + i);
  });
}

HWY_FLATTEN void FindLargest(const float* x, int64_t lines, int64_t length, int64_t* positions) {
  for (int64_t line = 0; line < lines; ++line, x += length) {
    V most = All(-INFINITY);
    auto nans = hn::FirstN(Full(), 0);
    ForEachVector<Full>(length, [&](auto part, int64_t i) HWY_ATTR {
      const V value = part.Or(part.Load(x + i), most);
      nans = hn::Or(nans, hn::IsNaN(value));
      most = hn::Max(value, most);
    });
    if (!hn::AllFalse(Full(), nans)) {
      positions[line] =
          std::find_if(x, x + length, [](float value) { return std::isnan(value); }) - x;
      continue;
    }
    most = hn::MaxOfLanes(Full(), most);
    // Without a branch, since the place of the largest cannot be predicted.
    int64_t first = length;
    ForEachVector<Full>(length, [&](auto part, int64_t i) HWY_ATTR {
      uint8_t bits[8] = {};  // NOLINT(modernize-avoid-c-arrays)
      hn::StoreMaskBits(Full(), hn::Eq(part.Load(x + i), most), bits);
      const int lane = std::countr_zero(uint32_t{bits[1]} << 8 | bits[0] | 1U << 16);
      first = std::min(first, i + lane + (lane >> 4) * length);
    });
    positions[line] = first;
  }
}

HWY_FLATTEN void Resample(const int32_t* sources, const float* weights, int64_t taps,
                          const float* x, int64_t lines, int64_t length, float* y) {
  for (int64_t line = 0; line < lines; ++line, y += length, sources += taps, weights += taps) {
    if (length == 1) {
      float sum = 0;
      for (int64_t tap = 0; tap < taps; ++tap)
        sum += sources[tap] < 0 ? 0 : weights[tap] * x[sources[tap]];
      *y = sum;
    } else if (taps == 2 && sources[0] >= 0 && sources[1] >= 0) {
      const float* a = x + sources[0] * length;
      const float* b = x + sources[1] * length;
      ForEachVector<Full>(
          length, [=, u = All(weights[0]), v = All(weights[1])](auto part, int64_t i) HWY_ATTR {
            part.Store(hn::MulAdd(v, part.Load(b + i), hn::Mul(u, part.Load(a + i))), y + i);
          });
    } else {
      ForEachVector<Full>(length, [=](auto part, int64_t i) HWY_ATTR {
        V sum = All(0);
        for (int64_t tap = 0; tap < taps; ++tap) {
          if (sources[tap] >= 0)
            sum = hn::MulAdd(All(weights[tap]), part.Load(x + sources[tap] * length + i), sum);
        }
        part.Store(sum, y + i);
      });
    }
  }
}

// Transposes a block of 4x4.
HWY_INLINE void TransposeFour(const float* x, int64_t x_stride, float* y, int64_t y_stride) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < 16; ++i) y[i / 4 * y_stride + i % 4] = x[i % 4 * x_stride + i / 4];
#else
  const Four d;
  const auto row = [&](int64_t i) HWY_ATTR { return hn::LoadU(d, x + i * x_stride); };
  const auto a = hn::InterleaveLower(d, row(0), row(2));
  const auto b = hn::InterleaveLower(d, row(1), row(3));
  const auto c = hn::InterleaveUpper(d, row(0), row(2));
  const auto e = hn::InterleaveUpper(d, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(d, a, b), d, y);
  hn::StoreU(hn::InterleaveUpper(d, a, b), d, y + y_stride);
  hn::StoreU(hn::InterleaveLower(d, c, e), d, y + 2 * y_stride);
  hn::StoreU(hn::InterleaveUpper(d, c, e), d, y + 3 * y_stride);
#endif
}

HWY_FLATTEN void Copy(Plane<const float> x, int64_t lines, int64_t length, float* HWY_RESTRICT y,
                      int64_t stride) {
  const auto one_by_one = [&](int64_t first_line, int64_t end_line, int64_t first) {
    for (int64_t line = first_line; line < end_line; ++line) {
      for (int64_t i = first; i < length; ++i)
        y[line * stride + i] = x.data[line * x.row + i * x.column];
    }
  };
  if (x.column == 1) {
    for (int64_t line = 0; line < lines; ++line) {
      ForEachVector<Full>(length, [&](auto part, int64_t i) HWY_ATTR {
        part.Store(part.Load(x.data + line * x.row + i), y + line * stride + i);
      });
    }
  } else if (x.row != 1) {
    one_by_one(0, lines, 0);
  } else if (length == 3 && stride == 3) {  // Colour pictures. With constants, the loop vectorises.
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t i = 0; i < 3; ++i) y[line * 3 + i] = x.data[line + i * x.column];
    }
  } else {
    // Sixteen lines at a time use all of each cache line of `x` that they touch.
    for (int64_t first = 0, end = 0; first < lines - 3; first = end) {
      end = std::min(first + 16, lines / 4 * 4);
      for (int64_t i = 0; i + 4 <= length; i += 4) {
        for (int64_t line = first; line < end; line += 4)
          TransposeFour(x.data + line + i * x.column, x.column, y + line * stride + i, stride);
      }
      one_by_one(first, end, length / 4 * 4);
    }
    one_by_one(lines / 4 * 4, lines, 0);
  }
}

const LineKernels* Table() {
  static constexpr LineKernels kTable = {Standardise, Softmax, FindLargest, Resample, Copy};
  return &kTable;
}

}  // namespace
}  // namespace tinyrt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tinyrt::cpu {

HWY_EXPORT(Table);
const LineKernels& Lines() { return *HWY_DYNAMIC_DISPATCH(Table)(); }

}  // namespace tinyrt::cpu
#endif
