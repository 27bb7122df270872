// Takes several threads through a series of rounds, in one parallel region. A round is divided into
// shares, all of which finish before the next round begins.
//
// A thread does its own share of a round, and then any that no thread has begun. So a thread that
// another process keeps off its core delays the others only while it holds a share.
#ifndef TINYRT_BACKENDS_CPU_TEAM_H_
#define TINYRT_BACKENDS_CPU_TEAM_H_

#include <atomic>
#include <cstddef>
#include <exception>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tinyrt::cpu {

class Team {
 public:
  Team(size_t most_rounds, int most_shares);

  // Calls work(round, share) for each round in order, with `share` from 0 to shares[round] - 1. If
  // a call throws, no further work begins, and Run() rethrows the exception.
  void Run(std::span<const int> shares, absl::FunctionRef<void(size_t, int)> work);

 private:
  void Join(int member, std::span<const int> shares, absl::FunctionRef<void(size_t, int)> work);

  int most_shares_;
  // `counts_` has `stride_` entries per round: the number of finished shares, and then a flag for
  // each share that says whether a thread has begun it.
  size_t stride_;
  std::vector<std::atomic<int>> counts_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_TEAM_H_
