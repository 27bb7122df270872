// A compiled subgraph: its steps in groups, with a place for every buffer.
#ifndef TINYRT_BACKENDS_CPU_PROGRAM_H_
#define TINYRT_BACKENDS_CPU_PROGRAM_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/derived.h"
#include "backends/cpu/step.h"
#include "backends/cpu/team.h"
#include "tinyrt/plugin.h"

namespace tinyrt::cpu {

class Program {
 public:
  Program(StepList list, const tinyrt_compiler& compiler, int threads, DerivedStore& store);

  size_t workspace_bytes() const { return workspace_bytes_; }
  void Run(const tinyrt_call& call);

 private:
  struct Place {
    // A local buffer lives and dies within one tile, so it holds only that tile's rows, in its
    // thread's part of the group's memory.
    bool local = false;
    size_t offset = 0;        // In the workspace, or for a local buffer in its thread's part.
    size_t share_stride = 0;  // Between the threads' copies of a sum.
    Derived cache;
    uint64_t recipe = 0;  // A hash of the buffer's recipe and size.
  };
  struct StepGroup {
    std::vector<size_t> steps;
    int64_t rows = 0;
    int64_t tile_rows = 0;
    int shares = 1;
    // Each share has `share_bytes` from `offset` on: its local buffers, and the steps' scratch.
    size_t offset = 0;
    size_t share_bytes = 0;
    size_t scratch_offset = 0;
    std::vector<BufferId> sums;
  };
  // What the threads do between two barriers: run a group's steps, or add up its per-thread sums.
  struct Round {
    const StepGroup* group;
    bool adds_sums;
  };

  void FindLocalBuffers();
  void PlanTiles(StepGroup& group, const tinyrt_compiler& compiler, int threads);
  size_t PlanLocals(const StepGroup& group, const tinyrt_compiler& compiler);
  void PlanWorkspace(const tinyrt_compiler& compiler);

  std::byte* Address(BufferId id, const tinyrt_call& call) const;
  void RunStep(const Step& step, const StepGroup& group, int share, int64_t first_row, int64_t rows,
               const tinyrt_call& call);
  void RunShare(const StepGroup& group, int share, const tinyrt_call& call);
  void AddUpSums(const StepGroup& group, int share, const tinyrt_call& call) const;
  // Null unless the group fills a cache.
  Place* CacheOf(const StepGroup& group);
  uint64_t CacheKey(const StepGroup& group, const tinyrt_call& call) const;
  void RunRounds(const tinyrt_call& call);

  DerivedStore& store_;
  StepList list_;
  std::vector<Place> places_;
  std::vector<StepGroup> groups_;
  size_t workspace_bytes_ = 0;
  // For each share, storage for the pointers in Frame::reads and Frame::writes.
  std::vector<std::vector<void*>> pointers_;
  std::optional<Team> team_;
  // The rounds that are waiting to run, and the number of shares in each.
  std::vector<Round> rounds_;
  std::vector<int> round_shares_;
  std::chrono::steady_clock::time_point started_;
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_PROGRAM_H_
