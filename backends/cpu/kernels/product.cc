#include "backends/cpu/kernels/product.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/kernels/sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/product.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "backends/cpu/kernels/vectors-inl.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

// Six rows by two vectors fill AVX2's 16 registers: 12 sums, two of B and a broadcast of A.
constexpr size_t kBlockRows = 6;

// A strip: neighbouring columns of B and C, one or two vectors wide, that are computed together.
struct Strip {
  const float* b;
  int64_t b_stride;
  float* c;  // At the first row that is to be computed.
  int64_t c_stride;
  Epilogue epilogue;  // Also offset to the strip's first column and row.
  // Memory to prefetch during the computation. `next` advances by `next_step` bytes per row of B.
  const char* next = nullptr;
  int64_t next_step = 0;
};

// Computes `blocks` blocks of kRows rows each, starting at `row`, and stores them at strip.c + at.
template <class D, int kVectors, int kRows>
HWY_NOINLINE void Blocks(const MatrixProduct& p, size_t row, size_t blocks, Strip& strip,
                         int64_t at) {
  const D d;
  const Epilogue& epilogue = strip.epilogue;
  const bool plain = epilogue.scale == nullptr && epilogue.bias == nullptr &&
                     epilogue.residual == nullptr && epilogue.floor == -INFINITY &&
                     epilogue.ceiling == INFINITY;
  const int64_t b_stride = strip.b_stride;
  const int64_t c_stride = strip.c_stride;
  const char* next = strip.next;
  const int64_t next_step = strip.next_step;
  for (const int32_t* rows = &p.a_rows[row]; blocks > 0;
       --blocks, rows += kRows, at += kRows * c_stride) {
    const float* a[size_t{kRows}];
    hn::Vec<D> sums[size_t{kRows}][size_t{kVectors}];
    TINYRT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      a[i] = p.a + rows[i];
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::Zero(d);
    }

    const float* b = strip.b;
    const int32_t* column = p.a_columns.data();
    const int32_t* const end = column + p.a_columns.size();
    do {
      const int64_t offset = *column;
      hn::Vec<D> weights[size_t{kVectors}];
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v) weights[v] = hn::LoadU(d, b + v * kLanes<D>);
      b += b_stride;
      TINYRT_PREFETCH_TO_L2(next);
      next += next_step;
      TINYRT_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const auto factor = hn::Set(d, a[i][offset]);
        TINYRT_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::MulAdd(factor, weights[v], sums[i][v]);
      }
    } while (++column != end);

    if (!plain) {
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Finisher<D> finish(epilogue, v * kLanes<D>);
        TINYRT_UNROLL
        for (int i = 0; i < kRows; ++i)
          sums[i][v] = finish(sums[i][v], at + i * c_stride + v * kLanes<D>);
      }
    }
    float* c = strip.c + at;
    TINYRT_UNROLL
    for (int i = 0; i < kRows; ++i, c += c_stride) {
      TINYRT_UNROLL
      for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[i][v], d, c + v * kLanes<D>);
    }
  }
  strip.next = next;
}

// Computes the rows [begin, end) of a strip.
template <class D, int kVectors>
HWY_INLINE void Fill(const MatrixProduct& p, size_t begin, size_t end, Strip& strip) {
  static constexpr std::array kBlocks = {Blocks<D, kVectors, 1>, Blocks<D, kVectors, 2>,
                                         Blocks<D, kVectors, 3>, Blocks<D, kVectors, 4>,
                                         Blocks<D, kVectors, 5>, Blocks<D, kVectors, 6>};
  // A block of under four rows has too few independent sums to hide the latency of a multiply-add.
  // To avoid one, the last two blocks split their rows evenly.
  size_t whole = (end - begin) / kBlockRows;
  if (const size_t rest = (end - begin) % kBlockRows; whole > 0 && rest > 0 && rest < 4) --whole;
  if (whole > 0) Blocks<D, kVectors, kBlockRows>(p, begin, whole, strip, 0);
  for (size_t row = begin + whole * kBlockRows; row < end;) {
    const size_t rows = end - row > kBlockRows ? (end - row) / 2 : end - row;
    kBlocks[rows - 1](p, row, 1, strip, static_cast<int64_t>(row - begin) * strip.c_stride);
    row += rows;
  }
}

// The strip that starts at `column`. Packed weights are seldom in the cache and are read in order,
// so the next panel is prefetched bit by bit while this one is computed.
HWY_INLINE Strip StripAt(const MatrixProduct& p, int64_t column) {
  Strip strip = {p.b + column, p.b_stride, p.c + column, p.c_stride,
                 p.epilogue.From(column, column)};
  if (p.b_panel != 0) {
    strip.b = p.b + column / kPanelWidth * p.b_panel + column % kPanelWidth;
    strip.b_stride = kPanelWidth;
    const auto blocks = static_cast<int64_t>((p.a_rows.size() + kBlockRows - 1) / kBlockRows);
    strip.next_step = (kPanelWidth * int64_t{sizeof(float)} + blocks - 1) / blocks;
  }
  strip.next = reinterpret_cast<const char*>(strip.b + p.b_panel);
  return strip;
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
    Strip strip = StripAt(p, column);
    Fill<D, kVectors>(p, 0, p.a_rows.size(), strip);
  }
};

// A multiple of the block height and of the four rows that make a pool's window.
constexpr size_t kBufferedRows = 8 * kBlockRows;

// Computes the columns in the last, partly filled panel of a packed B. It computes whole vectors
// into a buffer, and copies only the columns that exist to C.
template <int kVectors>
void MultiplyRest(const MatrixProduct& p, int64_t column) {
  constexpr int64_t kWidth = kVectors * kLanes<Full>;
  HWY_ALIGN float sums[kBufferedRows * kWidth];
  Strip strip = StripAt(p, column);
  strip = {strip.b, strip.b_stride, sums, kWidth, {}, strip.next};
  for (size_t begin = 0; begin < p.a_rows.size(); begin += kBufferedRows) {
    const auto rows = static_cast<int64_t>(std::min(kBufferedRows, p.a_rows.size() - begin));
    Fill<Full, kVectors>(p, begin, begin + static_cast<size_t>(rows), strip);
    for (int64_t n = column; n < p.columns; ++n) {
      const Finisher<One> finish(p.epilogue, n);
      for (int64_t i = 0, at = static_cast<int64_t>(begin) * p.c_stride + n; i < rows;
           ++i, at += p.c_stride) {
        p.c[at] = hn::GetLane(finish(hn::Set(One(), sums[i * kWidth + n - column]), at));
      }
    }
  }
}

void MultiplyInOnePass(const MatrixProduct& p) {
  const int64_t rest = p.columns % kPanelWidth;
  // If the leftover columns make exactly one narrow strip, compute that strip: it costs the same as
  // a padded panel and stores faster. Otherwise use MultiplyRest().
  constexpr std::array<int64_t, 4> kStrips = {0, 1, kLanes<Four>, kLanes<Full>};
  const bool pads =
      p.b_panel != 0 && std::find(kStrips.begin(), kStrips.end(), rest) == kStrips.end();
  ForEachStrip<Plain>(pads ? p.columns - rest : p.columns, p);
  if (pads)
    rest > kLanes<Full> ? MultiplyRest<2>(p, p.columns - rest)
                        : MultiplyRest<1>(p, p.columns - rest);
}

// A product with a very long inner dimension is computed in slices that are each added to C, so
// that no float sums too many terms (see sums.h). Ordinary layers stay below the limit.
void Multiply(const MatrixProduct& p) {
  const int64_t depth = std::ssize(p.a_columns);
  if (depth <= 4 * kMaxFloatTerms) return MultiplyInOnePass(p);
  const int64_t step = std::max<int64_t>(8 * kBlockTerms, std::lround(std::sqrt(depth)));
  for (int64_t first = 0; first < depth; first += step) {
    MatrixProduct slice = p;
    slice.a_columns = p.a_columns.subspan(static_cast<size_t>(first),
                                          static_cast<size_t>(std::min(step, depth - first)));
    slice.b += first * (p.b_panel != 0 ? kPanelWidth : p.b_stride);
    // The first slice adds the bias and the residual, and the last one clamps.
    if (first > 0) {
      slice.epilogue.bias = nullptr;
      slice.epilogue.residual = p.c;
    }
    if (first + step < depth) {
      slice.epilogue.floor = -INFINITY;
      slice.epilogue.ceiling = INFINITY;
    }
    MultiplyInOnePass(slice);
  }
}

struct Pooled {
  template <class D, int kVectors>
  static void Run(int64_t column, const MatrixProduct& p, uint8_t* winners) {
    const D d;
    constexpr int64_t kWidth = kVectors * kLanes<D>;
    HWY_ALIGN float sums[kBufferedRows * kWidth];
    Strip strip = StripAt(p, column);
    hn::Vec<D> bias[size_t{kVectors}];
    for (int v = 0; v < kVectors; ++v) {
      bias[v] = p.epilogue.bias != nullptr ? hn::LoadU(d, strip.epilogue.bias + v * kLanes<D>)
                                           : hn::Zero(d);
    }
    strip = {strip.b, strip.b_stride, sums, kWidth, {}, strip.next};
    for (size_t begin = 0; begin < p.a_rows.size(); begin += kBufferedRows) {
      const size_t end = std::min(begin + kBufferedRows, p.a_rows.size());
      Fill<D, kVectors>(p, begin, end, strip);
      for (size_t row = begin; row < end; row += 4) {
        TINYRT_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const float* window = sums + static_cast<int64_t>(row - begin) * kWidth + v * kLanes<D>;
          hn::Vec<D> values[4];
          TINYRT_UNROLL
          for (int i = 0; i < 4; ++i)
            values[i] = hn::Add(hn::LoadU(d, window + i * kWidth), bias[v]);
          const int64_t at = static_cast<int64_t>(row / 4) * p.c_stride + column + v * kLanes<D>;
          PoolFour(d, values, p.epilogue.floor == 0, p.c + at,
                   winners != nullptr ? winners + at : nullptr);
        }
      }
    }
  }
};

void MultiplyAndPool(const MatrixProduct& product, uint8_t* winners) {
  ForEachStrip<Pooled>(product.columns, product, winners);
}

std::array<uint64_t, 4> FindWinners(const float* dy, const uint8_t* winners, int64_t count) {
  std::array<uint64_t, 4> masks = {};
  int64_t c = 0;
  const auto scan = [&](auto d) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> di;
    for (; c + kLanes<decltype(d)> <= count; c += kLanes<decltype(d)>) {
      // Ne() would be false for a NaN, which must be passed on.
      const auto zero = hn::RebindMask(di, hn::Eq(hn::LoadU(d, dy + c), hn::Zero(d)));
      const auto winner =
          hn::PromoteTo(di, hn::LoadU(hn::Rebind<uint8_t, decltype(d)>(), winners + c));
      TINYRT_UNROLL
      for (int pixel = 0; pixel < 4; ++pixel) {
        uint8_t bits[8] = {};
        hn::StoreMaskBits(di, hn::AndNot(zero, hn::Eq(winner, hn::Set(di, pixel))), bits);
        masks[static_cast<size_t>(pixel)] |= (uint64_t{bits[1]} << 8 | bits[0]) << c;
      }
    }
  };
  scan(Full());
  scan(One());
  return masks;
}

// Does add_terms() from `at` on, kVectors vectors at a time while they fit, and advances `at`.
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
  static const ProductKernels kTable = {
      hwy::TargetName(HWY_TARGET), kPanelWidth, Multiply, MultiplyAndPool, FindWinners, AddTerms};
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
