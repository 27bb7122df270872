#include "backends/cpu/team.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "backends/cpu/parallel.h"
#include "hwy/cache_control.h"

namespace tinyrt::cpu {
namespace {

constexpr size_t kCountsPerLine = 16;  // Counters in one cache line.

void WaitFor(const std::atomic<int>& count, int wanted) {
  // Spin for some tens of microseconds before yielding. By then, a thread that has a core has
  // usually finished its share.
  constexpr int kSpins = 2000;
  for (int spins = 0; count.load(std::memory_order_acquire) < wanted;) {
    if (spins < kSpins) {
      ++spins;
      hwy::Pause();
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace

Team::Team(size_t most_rounds, int most_shares)
    : most_shares_(most_shares),
      stride_((static_cast<size_t>(most_shares) / kCountsPerLine + 1) * kCountsPerLine),
      counts_(most_rounds * stride_) {}

void Team::Join(int member, std::span<const int> shares,
                absl::FunctionRef<void(size_t, int)> work) {
  for (size_t round = 0; round < shares.size(); ++round) {
    std::atomic<int>* done = &counts_[round * stride_];
    for (int i = 0; member < shares[round] && i < shares[round]; ++i) {
      const int share = (member + i) % shares[round];
      std::atomic<int>& begun = done[1 + share];
      if (begun.load(std::memory_order_relaxed) != 0 ||
          begun.exchange(1, std::memory_order_relaxed) != 0)
        continue;
      try {
        if (!failed_.load(std::memory_order_relaxed)) work(round, share);
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
      done->fetch_add(1, std::memory_order_release);
    }
    WaitFor(*done, shares[round]);
  }
}

void Team::Run(std::span<const int> shares, absl::FunctionRef<void(size_t, int)> work) {
  int members = 0;
  for (size_t round = 0; round < shares.size(); ++round) {
    members = std::max(members, shares[round]);
    for (std::atomic<int>& count :
         std::span(counts_).subspan(round * stride_, static_cast<size_t>(shares[round]) + 1)) {
      count.store(0, std::memory_order_relaxed);
    }
  }
  if (members > 0)
    ParallelFor(members, most_shares_, [&](int member) { Join(member, shares, work); });
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace tinyrt::cpu
