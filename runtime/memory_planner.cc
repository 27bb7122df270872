#include "runtime/memory_planner.h"

#include <algorithm>
#include <vector>

namespace tinyrt {
namespace {

size_t End(const tinyrt_block& block) {
  return block.offset + (block.bytes + kBlockAlignment - 1) / kBlockAlignment * kBlockAlignment;
}

}  // namespace

// Largest first, each in the lowest gap that it fits: the small ones then fill the holes.
size_t PlanMemory(tinyrt_block* blocks, size_t count) {
  std::vector<tinyrt_block*> by_size(count);
  for (size_t i = 0; i < count; ++i) by_size[i] = &blocks[i];
  std::stable_sort(by_size.begin(), by_size.end(),
                   [](const auto* a, const auto* b) { return a->bytes > b->bytes; });

  std::vector<const tinyrt_block*> by_offset;
  size_t total = 0;
  for (tinyrt_block* block : by_size) {
    block->offset = 0;
    for (const tinyrt_block* other : by_offset) {
      if (other->last_step < block->first_step || block->last_step < other->first_step) continue;
      if (End(*block) <= other->offset) break;
      block->offset = std::max(block->offset, End(*other));
    }
    const auto lower = [](const auto* a, const auto* b) { return a->offset < b->offset; };
    by_offset.insert(std::upper_bound(by_offset.begin(), by_offset.end(), block, lower), block);
    total = std::max(total, End(*block));
  }
  return total;
}

}  // namespace tinyrt
