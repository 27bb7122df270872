#include "backends/cpu/kernels/integer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/integer.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "backends/cpu/kernels/vectors-inl.h"

// Highway 1.0 has no VNNI, and its targets do not tell whether a processor has. So those two
// instructions are written in assembly, and chosen by CPUID.
#undef TINYRT_VNNI
#if defined(__x86_64__) && defined(__GNUC__) && HWY_TARGET <= HWY_AVX3
#define TINYRT_VNNI ""
#elif defined(__x86_64__) && defined(__GNUC__) && HWY_TARGET == HWY_AVX2
#define TINYRT_VNNI "%{vex%} "
#endif

// NOLINTBEGIN(modernize-avoid-c-arrays)
HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

using Sums = hn::RebindToSigned<Full>;
using V = hn::Vec<Sums>;
constexpr int64_t kWidth = kLanes<Full>;
constexpr int64_t kStripWidth = kStripVectors * kWidth;
constexpr size_t kBlockRows = 6;
constexpr size_t kBufferedRows = 8 * kBlockRows;

// Each of these adds the products of the factors in each lane of `a` and `b` to that lane of `sum`.

struct Words {
  static HWY_INLINE V Add(V a, V b, V sum) {
#if HWY_TARGET == HWY_SCALAR
    const auto product = [&](int shift) {
      return static_cast<uint32_t>(static_cast<int16_t>(a.raw >> shift) *
                                   static_cast<int16_t>(b.raw >> shift));
    };
    return V(static_cast<int32_t>(static_cast<uint32_t>(sum.raw) + product(0) + product(16)));
#else
    const hn::Repartition<int16_t, Sums> words;
    V odd = hn::Zero(Sums());
    const V even = hn::ReorderWidenMulAccumulate(Sums(), hn::BitCast(words, a),
                                                 hn::BitCast(words, b), hn::Zero(Sums()), odd);
    sum = hn::Add(sum, hn::RearrangeToOddPlusEven(even, odd));
#ifdef TINYRT_VNNI
    // Otherwise GCC does all of a block's multiplications first, and runs out of registers.
    asm volatile("" : "+v"(sum.raw));
#endif
    return sum;
#endif
  }
};

#ifdef TINYRT_VNNI
struct VnniWords {
  static HWY_INLINE V Add(V a, V b, V sum) {
    asm(TINYRT_VNNI "vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
struct VnniBytes {
  static HWY_INLINE V Add(V a, V b, V sum) {
    asm(TINYRT_VNNI "vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

bool HasVnni() {
  constexpr bool kWide = HWY_TARGET <= HWY_AVX3;
  std::array<unsigned, 4> r = {};
  return __get_cpuid_count(7, kWide ? 0 : 1, r.data(), &r[1], &r[2], &r[3]) != 0 &&
         (kWide ? r[2] & 1U << 11 : r[0] & 1U << 4) != 0;
}
#endif

// Computes `blocks` blocks of kRows rows of a strip into `sums`, whose rows are kStripWidth apart.
// It prefetches from `next` on, as the product of floats does.
template <class Dot, int kVectors, int kRows>
HWY_NOINLINE void Blocks(const IntegerProduct& p, const int32_t* rows, size_t blocks,
                         const int32_t* strip, const char*& next, int64_t next_step,
                         int32_t* sums) {
  const Sums d;
  const int64_t b_panel = p.b_panel;
  const char* ahead = next;
  for (; blocks > 0; --blocks, rows += kRows, sums += kRows * kStripWidth) {
    const uint8_t* a[size_t{kRows}];
    V totals[size_t{kRows}][size_t{kVectors}];
    TINYRT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      a[i] = p.a + int64_t{4} * rows[i];
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v) totals[i][v] = hn::Zero(d);
    }
    const int32_t* b = strip;
    const int32_t* column = p.a_columns.data();
    const int32_t* const end = column + p.a_columns.size();
    do {
      const int64_t offset = *column;
      V weights[size_t{kVectors}];
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        weights[v] = hn::LoadU(d, b + v / 2 * b_panel + v % 2 * kWidth);
      b += kPanelWidth;
      TINYRT_PREFETCH_TO_L2(ahead);
      if constexpr (kVectors > 2) TINYRT_PREFETCH_TO_L2(ahead + b_panel * int64_t{sizeof(int32_t)});
      ahead += next_step;
      TINYRT_UNROLL
      for (int i = 0; i < kRows; ++i) {
        int32_t group = 0;  // A may be a tensor of bytes, with no alignment.
        std::memcpy(&group, a[i] + 4 * offset, sizeof(group));
        const V factors = hn::Set(d, group);
        TINYRT_UNROLL
        for (int v = 0; v < kVectors; ++v)
          totals[i][v] = Dot::Add(factors, weights[v], totals[i][v]);
      }
    } while (++column != end);
    TINYRT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        hn::Store(totals[i][v], d, sums + i * kStripWidth + v * kWidth);
    }
  }
  next = ahead;
}

// Stores floats that are already divided by the scale as bytes.
class Quantiser {
 public:
  HWY_INLINE explicit Quantiser(const Quantisation& to)
      : least_(hn::Set(Full(), static_cast<float>(-to.zero))),
        most_(hn::Set(Full(), static_cast<float>(255 - to.zero))),
        offset_(hn::Set(Sums(), to.zero - std::bit_cast<int32_t>(kRounder))),
        flip_(hn::Set(Sums(), to.flip)) {}

  template <class Part>
  HWY_INLINE void Store(hn::Vec<Full> x, Part part, uint8_t* q) const {
    const auto rounded = hn::Add(hn::Min(hn::Max(x, least_), most_), hn::Set(Full(), kRounder));
    part.StoreBytes(hn::Xor(hn::Add(hn::BitCast(Sums(), rounded), offset_), flip_), q);
  }

 private:
  // Adding this rounds a small float to the nearest even integer, which is then in the low bits.
  static constexpr float kRounder = 0x1.8p23F;

  hn::Vec<Full> least_;
  hn::Vec<Full> most_;
  V offset_;
  V flip_;
};

// Writes `rows` rows of `sums` to C, from `first_row` and `first_column` on.
void Store(const IntegerProduct& given, const int32_t* sums, int64_t first_row, int64_t rows,
           int64_t first_column) {
  const IntegerProduct p = given;  // So that the compiler knows that no store changes it.
  const Quantiser quantiser(p.quantisation);
  const auto inverse = hn::Set(Full(), 1 / p.quantisation.scale);
  ForEachVector<Full>(
      std::min(kStripWidth, p.columns - first_column), [&](auto part, int64_t n) HWY_ATTR {
        const int64_t column = first_column + n;
        const V excess = hn::Mul(hn::Set(Sums(), p.a_zero), hn::LoadU(Sums(), p.b_sums + column));
        const Finisher finish(p.epilogue, column, part);
        const auto for_each_row = [&](const auto& store) HWY_ATTR {
          int64_t at = first_row * p.c_stride + column;
          for (int64_t i = 0; i < rows; ++i, at += p.c_stride)
            store(hn::Sub(hn::Load(Sums(), sums + i * kStripWidth + n), excess), at);
        };
        auto* const floats = static_cast<float*>(p.c);
        if (p.result == IntegerProduct::Result::kSums) {
          for_each_row([&](V sum, int64_t at)
                           HWY_ATTR { part.Store(hn::BitCast(Full(), sum), floats + at); });
        } else if (p.result == IntegerProduct::Result::kFloats) {
          for_each_row([&](V sum, int64_t at) HWY_ATTR {
            part.Store(finish(hn::ConvertTo(Full(), sum), at), floats + at);
          });
        } else {
          for_each_row([&](V sum, int64_t at) HWY_ATTR {
            quantiser.Store(hn::Mul(finish(hn::ConvertTo(Full(), sum), at), inverse), part,
                            static_cast<uint8_t*>(p.c) + at);
          });
        }
      });
}

template <class Dot, int kVectors>
void MultiplyStrip(const IntegerProduct& p, int64_t column) {
  static constexpr std::array kBlocks = {Blocks<Dot, kVectors, 1>, Blocks<Dot, kVectors, 2>,
                                         Blocks<Dot, kVectors, 3>, Blocks<Dot, kVectors, 4>,
                                         Blocks<Dot, kVectors, 5>, Blocks<Dot, kVectors, 6>};
  HWY_ALIGN int32_t sums[(kBufferedRows + kBlockRows) * kStripWidth];
  const int32_t* strip = p.b + column / kPanelWidth * p.b_panel;
  const auto* next = reinterpret_cast<const char*>(strip + (kVectors + 1) / 2 * p.b_panel);
  const int64_t next_step = PrefetchStep(p.a_rows.size(), kBlockRows);
  for (size_t begin = 0, end = 0; begin < p.a_rows.size(); begin = end) {
    end = p.a_rows.size() - begin < kBufferedRows + kBlockRows ? p.a_rows.size()
                                                               : begin + kBufferedRows;
    ForEachRowBlock<kBlockRows>(begin, end, [&](size_t row, size_t rows, size_t blocks) {
      kBlocks[rows - 1](p, &p.a_rows[row], blocks, strip, next, next_step,
                        sums + static_cast<int64_t>(row - begin) * kStripWidth);
    });
    Store(p, sums, static_cast<int64_t>(begin), static_cast<int64_t>(end - begin), column);
  }
}

template <class Dot>
void MultiplyBy(const IntegerProduct& p) {
  for (int64_t column = 0; column < p.columns;) {
    const int64_t left = p.columns - column;
    // Three vectors are computed as four, since the last panel is padded.
    const auto strip = left <= kWidth        ? MultiplyStrip<Dot, 1>
                       : left <= kPanelWidth ? MultiplyStrip<Dot, 2>
                                             : MultiplyStrip<Dot, kStripVectors>;
    strip(p, column);
    column += kStripWidth;
  }
}

#ifdef TINYRT_VNNI
void MultiplyByVnni(const IntegerProduct& p) {
  p.factors == Factors::kBytes ? MultiplyBy<VnniBytes>(p) : MultiplyBy<VnniWords>(p);
}
#endif

void Widen(const uint8_t* q, int64_t count, Quantisation of, int16_t* HWY_RESTRICT words) {
  for (int64_t i = 0; i < count; ++i) words[i] = static_cast<int16_t>((q[i] ^ of.flip) - of.zero);
}

void Quantise(const float* x, int64_t count, Quantisation to, uint8_t* q) {
  const Quantiser quantiser(to);
  ForEachVector<Full>(count, [&](auto part, int64_t i) HWY_ATTR {
    quantiser.Store(hn::Div(part.Load(x + i), hn::Set(Full(), to.scale)), part, q + i);
  });
}

void Dequantise(const uint8_t* q, int64_t count, Quantisation of, float* HWY_RESTRICT x) {
  for (int64_t i = 0; i < count; ++i)
    x[i] = static_cast<float>((q[i] ^ of.flip) - of.zero) * of.scale;
}

std::pair<float, float> RangeOf(const float* x, int64_t count) {
  auto least = hn::Zero(Full());
  auto most = least;
  ForEachVector<Full>(count, [&](auto part, int64_t i) HWY_ATTR {
    least = hn::Min(part.Load(x + i), least);
    most = hn::Max(part.Load(x + i), most);
  });
  return {hn::GetLane(hn::MinOfLanes(Full(), least)), hn::GetLane(hn::MaxOfLanes(Full(), most))};
}

const IntegerKernels* Table() {
  static const IntegerKernels kTable = [] {
    IntegerKernels table = {false, MultiplyBy<Words>, Widen, Quantise, Dequantise, RangeOf};
#ifdef TINYRT_VNNI
    table.multiplies_bytes = HasVnni();
    if (table.multiplies_bytes) table.multiply = MultiplyByVnni;
#endif
    return table;
  }();
  return &kTable;
}

}  // namespace
}  // namespace tinyrt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(modernize-avoid-c-arrays)

#if HWY_ONCE
namespace tinyrt::cpu {

HWY_EXPORT(Table);
const IntegerKernels& Integers() { return *HWY_DYNAMIC_DISPATCH(Table)(); }

}  // namespace tinyrt::cpu
#endif
