// All of the backend's use of OpenMP. It leaves the host's threads as it found them.
#ifndef TINYRT_BACKENDS_CPU_PARALLEL_H_
#define TINYRT_BACKENDS_CPU_PARALLEL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace tinyrt::cpu {

// `wanted`, or 1 where OpenMP cannot give more: inside the host's own parallel region, and in a
// forked child, whose thread pool is gone.
int UsableThreads(int wanted);

// Calls `work` once with each share from 0 to `shares` - 1, on as many threads if it can have them,
// and with denormals read and written as zero. `work` must not throw if there are several shares.
void ParallelFor(int shares, absl::FunctionRef<void(int)> work);

// The part of `count` items that falls to one share.
struct Range {
  Range(int64_t count, int share, int shares)
      : begin(count * share / shares), end(count * (share + 1) / shares) {}

  int64_t begin;
  int64_t end;
};

// While it lives, oneDNN makes and runs primitives for this many threads.
class ThreadScope {
 public:
  explicit ThreadScope(int threads);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

 private:
  int threads_before_;
  int dynamic_before_;
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_PARALLEL_H_
