#include "backends/cpu/kernels/product.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/product.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "hwy/highway.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled, and a std::array
// would drop the vector type's attributes.
// NOLINTBEGIN(modernize-avoid-c-arrays)
#define TINYRT_UNROLL _Pragma("GCC unroll 12")

HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Full = hn::ScalableTag<float>;
using Four = hn::CappedTag<float, 4>;
using One = hn::CappedTag<float, 1>;
template <class D>
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(D()));

// Six rows by two vectors fill AVX2's 16 registers: 12 sums, two of B and a broadcast of A.
constexpr size_t kBlockRows = 6;
constexpr int64_t kPanelWidth = 2 * kLanes<Full>;

// Computes kRows rows from `row` on, and kVectors vectors from `column` on, into `c`.
template <class D, int kVectors, int kRows>
HWY_NOINLINE void Block(const MatrixProduct& p, size_t row, int64_t column, float* c,
                        int64_t c_stride) {
  const D d;
  const float* a[size_t{kRows}];
  hn::Vec<D> sums[size_t{kRows}][size_t{kVectors}];
  TINYRT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    a[i] = p.a + p.a_rows[row + static_cast<size_t>(i)];
    TINYRT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[i][v] = hn::Zero(d);
      if (p.bias != nullptr) sums[i][v] = hn::LoadU(d, p.bias + column + v * kLanes<D>);
    }
  }

  const int64_t b_stride = p.b_packed ? kPanelWidth : p.columns;
  const int64_t within = p.b_packed ? column % kPanelWidth : column;
  const float* b = p.b + (column - within) * std::ssize(p.a_columns) + within;
  for (const int64_t offset : p.a_columns) {
    hn::Vec<D> weights[size_t{kVectors}];
    TINYRT_UNROLL
    for (int v = 0; v < kVectors; ++v) weights[v] = hn::LoadU(d, b + v * kLanes<D>);
    b += b_stride;
    TINYRT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const auto factor = hn::Set(d, a[i][offset]);
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::MulAdd(factor, weights[v], sums[i][v]);
    }
  }

  const bool accumulate = p.accumulate;
  const bool relu = p.relu;
  TINYRT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    TINYRT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      float* target = c + i * c_stride + v * kLanes<D>;
      auto sum = sums[i][v];
      if (accumulate) sum = hn::Add(sum, hn::LoadU(d, target));
      if (relu) sum = hn::IfThenZeroElse(hn::Lt(sum, hn::Zero(d)), sum);
      hn::StoreU(sum, d, target);
    }
  }
}

// The rows from `begin` to `end` of one strip of columns.
template <class D, int kVectors>
HWY_INLINE void Strip(const MatrixProduct& p, size_t begin, size_t end, int64_t column, float* c,
                      int64_t c_stride) {
  constexpr std::array kBlocks = {Block<D, kVectors, 1>, Block<D, kVectors, 2>,
                                  Block<D, kVectors, 3>, Block<D, kVectors, 4>,
                                  Block<D, kVectors, 5>, Block<D, kVectors, 6>};
  while (begin < end) {
    // A block of under four rows waits on its own sums, so the last two share the rows evenly.
    const size_t left = end - begin;
    const size_t rows =
        left > kBlockRows && left < 2 * kBlockRows ? left / 2 : std::min(left, kBlockRows);
    kBlocks[rows - 1](p, begin, column, c, c_stride);
    begin += rows;
    c += static_cast<int64_t>(rows) * c_stride;
  }
}

// Calls Work::Run<D, kVectors>(column, arguments...) for strips that cover `columns` exactly.
template <class Work, typename... Arguments>
HWY_INLINE void ForEachStrip(int64_t columns, const Arguments&... arguments) {
  int64_t at = 0;
  for (; at + kPanelWidth <= columns; at += kPanelWidth)
    Work::template Run<Full, 2>(at, arguments...);
  for (; at + kLanes<Full> <= columns; at += kLanes<Full>)
    Work::template Run<Full, 1>(at, arguments...);
  for (; at + kLanes<Four> <= columns; at += kLanes<Four>)
    Work::template Run<Four, 1>(at, arguments...);
  for (; at < columns; ++at) Work::template Run<One, 1>(at, arguments...);
}

struct Plain {
  template <class D, int kVectors>
  static void Run(int64_t column, const MatrixProduct& p) {
    Strip<D, kVectors>(p, 0, p.a_rows.size(), column, p.c + column, p.columns);
  }
};

void Multiply(const MatrixProduct& product) { ForEachStrip<Plain>(product.columns, product); }

// Pools four vectors that lie `stride` apart.
template <class D>
HWY_INLINE void PoolFour(const float* values, int64_t stride, bool relu, float* pooled,
                         uint8_t* winners) {
  const D d;
  const hn::RebindToSigned<D> di;
  auto best = hn::LoadU(d, values);
  auto winner = hn::Zero(di);
  TINYRT_UNROLL
  for (int i = 1; i < 4; ++i) {
    const auto value = hn::LoadU(d, values + i * stride);
    const auto better = hn::Gt(value, best);
    best = hn::IfThenElse(better, value, best);
    winner = hn::IfThenElse(hn::RebindMask(di, better), hn::Set(di, i), winner);
  }
  if (relu) {
    const auto dead = hn::Le(best, hn::Zero(d));
    best = hn::IfThenZeroElse(dead, best);
    winner = hn::IfThenElse(hn::RebindMask(di, dead), hn::Set(di, kNoWinner), winner);
  }
  hn::StoreU(best, d, pooled);
  const hn::Rebind<uint8_t, D> bytes;
  if (winners != nullptr) hn::StoreU(hn::DemoteTo(bytes, winner), bytes, winners);
}

struct Pooled {
  template <class D, int kVectors>
  static void Run(int64_t column, const MatrixProduct& p, bool relu, uint8_t* winners) {
    constexpr size_t kRows = 8 * kBlockRows;  // Whole blocks, and whole windows.
    constexpr int64_t kWidth = kVectors * kLanes<D>;
    HWY_ALIGN float values[kRows * kWidth];
    for (size_t begin = 0; begin < p.a_rows.size(); begin += kRows) {
      const size_t end = std::min(begin + kRows, p.a_rows.size());
      Strip<D, kVectors>(p, begin, end, column, values, kWidth);
      for (size_t row = begin; row < end; row += 4) {
        for (int64_t lane = 0; lane < kWidth; lane += kLanes<D>) {
          const int64_t at = static_cast<int64_t>(row / 4) * p.columns + column + lane;
          PoolFour<D>(values + static_cast<int64_t>(row - begin) * kWidth + lane, kWidth, relu,
                      p.c + at, winners != nullptr ? winners + at : nullptr);
        }
      }
    }
  }
};

void MultiplyAndPool(const MatrixProduct& product, uint8_t* winners) {
  // The ReLU commutes with the pool, and has a quarter of the work after it.
  MatrixProduct linear = product;
  linear.relu = false;
  ForEachStrip<Pooled>(product.columns, linear, product.relu, winners);
}

// Covers as much of `length`, from `at` on, as whole runs of kVectors vectors can.
template <class D, int kVectors>
HWY_INLINE void AddTermRuns(std::span<const Term> terms, const float* source, int64_t length,
                            float* target, int64_t& at) {
  const D d;
  for (; at + kVectors * kLanes<D> <= length; at += kVectors * kLanes<D>) {
    hn::Vec<D> sums[size_t{kVectors}];
    TINYRT_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = hn::LoadU(d, target + at + v * kLanes<D>);
    for (const Term& term : terms) {
      const float* row = source + term.offset + at;
      const auto factor = hn::Set(d, term.factor);
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(factor, hn::LoadU(d, row + v * kLanes<D>), sums[v]);
      }
    }
    TINYRT_UNROLL
    for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, target + at + v * kLanes<D>);
  }
}

void AddTerms(std::span<const Term> terms, const float* source, int64_t length, float* target) {
  int64_t at = 0;
  AddTermRuns<Full, 12>(terms, source, length, target, at);
  if (at == length) return;
  AddTermRuns<Full, 6>(terms, source, length, target, at);
  AddTermRuns<Full, 3>(terms, source, length, target, at);
  AddTermRuns<Full, 1>(terms, source, length, target, at);
  AddTermRuns<Four, 1>(terms, source, length, target, at);
  AddTermRuns<One, 1>(terms, source, length, target, at);
}

const ProductKernels* Table() {
  static const ProductKernels kTable = {hwy::TargetName(HWY_TARGET), kPanelWidth, Multiply,
                                        MultiplyAndPool, AddTerms};
  return &kTable;
}

}  // namespace
}  // namespace tinyrt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(modernize-avoid-c-arrays)

#if HWY_ONCE
namespace tinyrt::cpu {

HWY_EXPORT(Table);
const ProductKernels& Products() { return *HWY_DYNAMIC_DISPATCH(Table)(); }

}  // namespace tinyrt::cpu
#endif
