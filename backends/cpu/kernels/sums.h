// How the kernels keep long sums accurate. A float total rounds each term to its own last place, so
// it drifts as it grows: eight million terms of 0.7 average 0.66. A long sum is therefore made in
// short blocks of floats, which vectorise, and the blocks are totalled in doubles.
#ifndef TINYRT_BACKENDS_CPU_KERNELS_SUMS_H_
#define TINYRT_BACKENDS_CPU_KERNELS_SUMS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace tinyrt::cpu {

// The most terms that are summed in a single float. A sum of more terms is called long.
inline constexpr int64_t kMaxFloatTerms = 4096;
// The terms in one block of a long sum.
inline constexpr int64_t kBlockTerms = 128;

// A rectangle of a matrix whose columns are being summed.
struct SumBlock {
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

// Adds up the rows of a matrix into `sums`, which holds kLists lists of one float per column.
// add(block, floats) must add the rows of one block to kLists lists of `block.columns` floats.
template <size_t kLists = 1, typename Add>
void SumRows(int64_t rows, int64_t columns, float* sums, const Add& add) {
  if (rows <= kMaxFloatTerms) return add(SumBlock{0, rows, 0, columns}, sums);
  constexpr int64_t kMaxWidth = 512;
  std::array<float, kLists * kMaxWidth> part{};
  std::array<double, kLists * kMaxWidth> totals{};
  for (int64_t first = 0; first < columns; first += kMaxWidth) {
    const int64_t width = std::min(kMaxWidth, columns - first);
    const size_t count = kLists * static_cast<size_t>(width);
    for (int64_t row = 0; row < rows; row += kBlockTerms) {
      add(SumBlock{row, std::min(kBlockTerms, rows - row), first, width}, part.data());
      for (size_t i = 0; i < count; ++i) totals[i] += std::exchange(part[i], 0.0F);
    }
    for (size_t i = 0; i < count; ++i) {
      const auto at = static_cast<int64_t>(i);
      sums[at / width * columns + first + at % width] +=
          static_cast<float>(std::exchange(totals[i], 0.0));
    }
  }
}

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_KERNELS_SUMS_H_
