// Plans a program. program_run.cc runs one.
#include "backends/cpu/program.h"

#include <algorithm>
#include <utility>

#include "absl/container/btree_map.h"
#include "backends/cpu/schedule.h"
#include "common/random.h"

namespace tinyrt::cpu {
namespace {

// A tile's activations should stay near a core's second-level cache. More rows than that would
// fall out of it; fewer would pay too often for a pass over the weights and their gradients.
constexpr size_t kTileBytes = size_t{1} << 20;
// Bringing in another thread takes about as long as moving this many bytes.
constexpr int64_t kBytesPerShare = int64_t{1} << 15;
constexpr int64_t kMultiplicationsPerByte = 4;

size_t RoundUp(size_t bytes) { return (bytes + 255) / 256 * 256; }

std::vector<Access> Accesses(const Step& step) {
  std::vector<Access> accesses = step.reads;
  accesses.insert(accesses.end(), step.writes.begin(), step.writes.end());
  return accesses;
}

// Collects the lifetimes of memory blocks for the runtime's planner. A block is identified by the
// address of the variable that is to receive its offset.
class Blocks {
 public:
  void Use(size_t* offset, size_t bytes, size_t step) {
    const auto [entry, added] = indices_.try_emplace(offset, blocks_.size());
    if (added) blocks_.push_back({bytes, step, step, 0});
    blocks_[entry->second].last_step = step;
  }

  size_t Plan(const tinyrt_compiler& compiler) {
    const size_t total = compiler.plan_memory(blocks_.data(), blocks_.size());
    for (const auto& [offset, index] : indices_) *offset = blocks_[index].offset;
    return total;
  }

 private:
  absl::btree_map<size_t*, size_t> indices_;
  std::vector<tinyrt_block> blocks_;
};

}  // namespace

Program::Program(StepList list, const tinyrt_compiler& compiler, int threads, DerivedStore& store)
    : store_(store), list_(std::move(list)), places_(list_.buffers.size()) {
  for (std::vector<size_t>& steps : Schedule(list_)) {
    StepGroup& group = groups_.emplace_back();
    group.rows = list_.steps[steps[0]].rows;
    group.steps = std::move(steps);
  }
  FindLocalBuffers();
  for (StepGroup& group : groups_) PlanTiles(group, compiler, threads);
  PlanWorkspace(compiler);

  for (BufferId id = 0; id < places_.size(); ++id) {
    const Buffer& buffer = list_.buffers[id];
    places_[id].recipe = MixKey(std::hash<std::string>()(buffer.recipe), buffer.bytes);
  }
  team_.emplace(2 * groups_.size(), threads);
  rounds_.reserve(2 * groups_.size());
  round_shares_.reserve(2 * groups_.size());
  size_t most = 0;
  for (const Step& step : list_.steps) most = std::max(most, Accesses(step).size());
  // The slack keeps two threads' pointers off one cache line.
  pointers_.assign(static_cast<size_t>(threads), std::vector<void*>(most + 16));
}

void Program::FindLocalBuffers() {
  std::vector<const StepGroup*> first_group(list_.buffers.size());
  for (const StepGroup& group : groups_) {
    for (const size_t step : group.steps) {
      for (const Access& access : Accesses(list_.steps[step])) {
        const StepGroup*& first = first_group[access.buffer];
        bool& local = places_[access.buffer].local;
        if (first == nullptr) {
          first = &group;
          local = list_.buffers[access.buffer].kind == Buffer::Kind::kTemporary;
        }
        local = local && first == &group && access.mode == Access::Mode::kRows;
      }
    }
  }
}

size_t Program::PlanLocals(const StepGroup& group, const tinyrt_compiler& compiler) {
  Blocks blocks;
  for (size_t i = 0; i < group.steps.size(); ++i) {
    for (const Access& access : Accesses(list_.steps[group.steps[i]])) {
      if (!places_[access.buffer].local) continue;
      const size_t row_bytes = list_.buffers[access.buffer].bytes / static_cast<size_t>(group.rows);
      blocks.Use(&places_[access.buffer].offset, row_bytes * static_cast<size_t>(group.tile_rows),
                 i);
    }
  }
  return blocks.Plan(compiler);
}

void Program::PlanTiles(StepGroup& group, const tinyrt_compiler& compiler, int threads) {
  size_t scratch_bytes = 0;
  size_t written_bytes = 0;
  int64_t multiplications = 0;
  int64_t least_rows = 1;
  for (const size_t index : group.steps) {
    const Step& step = list_.steps[index];
    scratch_bytes = std::max(scratch_bytes, step.scratch_bytes);
    multiplications += step.multiplications;
    least_rows = std::max(least_rows, step.least_rows);
    for (const Access& write : step.writes) {
      const size_t bytes = list_.buffers[write.buffer].bytes;
      if (write.mode != Access::Mode::kSum) written_bytes += bytes;
      if (write.mode == Access::Mode::kSum) {
        group.sums.push_back(write.buffer);
        places_[write.buffer].share_stride = RoundUp(bytes);
      }
    }
  }
  const int64_t cost =
      static_cast<int64_t>(written_bytes) + multiplications / kMultiplicationsPerByte;
  const int64_t most_shares = group.rows > 0 ? group.rows : list_.steps[group.steps[0]].most_shares;
  group.shares = static_cast<int>(
      std::clamp<int64_t>(cost / kBytesPerShare, 1, std::min<int64_t>(threads, most_shares)));
  if (group.rows > 0) {
    const size_t row_bytes = written_bytes / static_cast<size_t>(group.rows) + 1;
    const int64_t fitting = std::max(static_cast<int64_t>(kTileBytes / row_bytes), least_rows);
    group.tile_rows = std::min(fitting, (group.rows + group.shares - 1) / group.shares);
    group.scratch_offset = PlanLocals(group, compiler);
  }
  group.share_bytes = group.scratch_offset + RoundUp(scratch_bytes);
}

void Program::PlanWorkspace(const tinyrt_compiler& compiler) {
  Blocks blocks;
  for (size_t i = 0; i < groups_.size(); ++i) {
    StepGroup& group = groups_[i];
    const auto shares = static_cast<size_t>(group.shares);
    blocks.Use(&group.offset, shares * group.share_bytes, i);
    for (const size_t step : group.steps) {
      for (const Access& access : Accesses(list_.steps[step])) {
        const Buffer& buffer = list_.buffers[access.buffer];
        Place& place = places_[access.buffer];
        if (buffer.kind != Buffer::Kind::kTemporary || place.local) continue;
        blocks.Use(&place.offset, std::max(buffer.bytes, shares * place.share_stride), i);
      }
    }
  }
  workspace_bytes_ = blocks.Plan(compiler);
}

}  // namespace tinyrt::cpu
