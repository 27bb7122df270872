// A program of its own, because it replaces operator new.
#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/support/helpers.h"

namespace {

std::atomic<int64_t> allocations = 0;

void* Counted(void* block) {
  ++allocations;
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

}  // namespace

// Out of line, or GCC sees free() meet operator new and warns.
[[gnu::noinline]] void* operator new(size_t bytes) { return Counted(std::malloc(bytes + 1)); }
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace tinyrt::test {
namespace {

TEST(Trainer, AllocatesNothingInAWarmStep) {
  Trainer trainer(ToyModel(Runtime({.device = "cpu", .threads = 2})), {.batch_size = 32});
  std::vector<int64_t> counts;
  counts.reserve(10);
  trainer.TrainEpoch(ToyDataset(320), [&](const Progress& /*at*/) {
    counts.push_back(allocations);
    return true;
  });
  ASSERT_EQ(counts.size(), 10);
  EXPECT_GT(counts.front(), 0);
  EXPECT_EQ(counts.back(), counts.front());
}

}  // namespace
}  // namespace tinyrt::test
