#include "backends/vulkan/lower/product.h"

#include <algorithm>

namespace tinyrt::vulkan {
namespace {

// The part of a result that one group of threads computes. A quad is four floats.
struct Tile {
  int64_t threads() const { return threads_down * threads_across; }
  int64_t rows() const { return threads_down * thread_rows; }
  int64_t columns() const { return threads_across * thread_quads * 4; }
  int64_t CountIn(const Product& p) const {
    return DivideUp(p.rows, rows()) * DivideUp(p.columns, columns()) * p.stack * p.slices;
  }

  int64_t threads_down;
  int64_t threads_across;
  int64_t thread_rows;
  int64_t thread_quads;
};

// What the choice of a tile assumes of a device.
struct Traits {
  int64_t width;    // Threads that run in lockstep, so that fewer are no faster.
  int64_t threads;  // As many keep it busy.
  int64_t sums;     // That a thread can hold in registers.
  // The time to read a float, in multiplications.
  double shared_read;
  double global_read;
};
constexpr Traits kHardware = {
    .width = 64, .threads = 8192, .sums = 64, .shared_read = 1, .global_read = 8};
// A software driver multiplies in vectors, but reads the memory of one thread at a time.
constexpr Traits kSoftware = {
    .width = 8, .threads = 8, .sums = 256, .shared_read = 20, .global_read = 60};

// The time for each step along the depth. A larger tile reads less for each multiplication, but
// wastes more beyond the result's edges, and may leave part of the device idle.
double CostOf(const Tile& tile, const Product& p, const Traits& device) {
  const int64_t threads = RoundUp(tile.threads(), device.width);
  const auto sums = static_cast<double>(tile.thread_rows * tile.thread_quads * 4);
  const auto operands = static_cast<double>(tile.thread_rows + tile.thread_quads * 4);
  const double share_of_reads =
      static_cast<double>(tile.rows() + tile.columns()) / static_cast<double>(tile.threads());
  const int64_t tiles = std::max<int64_t>(2, tile.CountIn(p));
  return (sums + operands * device.shared_read + share_of_reads * device.global_read) *
         static_cast<double>(std::max(tiles * threads, device.threads));
}

Tile ChooseTile(const Gpu& gpu, const Product& p, int64_t depth_quads) {
  const Traits& device = gpu.physical.is_software() ? kSoftware : kHardware;
  Tile best = {1, 1, 1, 1};
  for (int64_t down = 1; down <= kThreads; down *= 2) {
    for (int64_t across = 1; down * across <= kThreads; across *= 2) {
      for (int64_t rows = 1; rows <= 16; ++rows) {
        for (int64_t quads = 1; quads <= 4 && rows * quads * 4 <= device.sums; ++quads) {
          const Tile tile = {down, across, rows, quads};
          const int64_t shared_bytes = (tile.rows() + tile.columns()) * depth_quads * 16;
          if (shared_bytes <= gpu.limits().maxComputeSharedMemorySize &&
              CostOf(tile, p, device) < CostOf(best, p, device))
            best = tile;
        }
      }
    }
  }
  return best;
}

}  // namespace

void AddProduct(Lowering& to, const Product& p, const Epilogue& epilogue) {
  const int64_t slice = RoundUp(DivideUp(p.depth, p.slices), 4);
  const int64_t depth_quads = DivideUp(slice / 4, DivideUp(slice / 4, 4));
  const Tile tile = ChooseTile(to.gpu(), p, depth_quads);
  Constants constants = WindowConstants(p.window);
  Lowering::Buffers buffers = {{p.a.buffer, p.b.buffer}, {}};
  epilogue.AddTo(constants, buffers);
  constants.Add(tile.threads(), tile.threads_across, tile.thread_rows, tile.thread_quads,
                depth_quads, p.rows, p.columns, p.depth, p.stack, slice, p.side_by_side);
  for (const Matrix& matrix : {p.a, p.b})
    constants.Add(matrix.kind, matrix.row_stride, matrix.column_stride, matrix.stack_stride);
  const int64_t groups = tile.CountIn(p);
  to.Add(embedded::kProduct, constants, buffers, groups,
         groups * tile.rows() * tile.columns() * slice);
}

}  // namespace tinyrt::vulkan
