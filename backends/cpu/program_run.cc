// Runs a program. Nothing here allocates, once the caches are there.
#include <algorithm>
#include <cstring>

#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/program.h"

namespace tinyrt::cpu {

std::byte* Program::Address(BufferId id, const tinyrt_call& call) const {
  const Buffer& buffer = list_.buffers[id];
  switch (buffer.kind) {
    case Buffer::Kind::kInput:
      return static_cast<std::byte*>(call.inputs[buffer.index].data);
    case Buffer::Kind::kOutput:
      return static_cast<std::byte*>(call.outputs[buffer.index].data);
    case Buffer::Kind::kCache:
      return static_cast<std::byte*>(places_[id].cache.data());
    case Buffer::Kind::kTemporary:
      break;
  }
  return static_cast<std::byte*>(call.workspace) + places_[id].offset;
}

void Program::RunStep(const Step& step, const StepGroup& group, int share, int64_t first_row,
                      int64_t rows, const tinyrt_call& call) {
  const auto lane = static_cast<size_t>(share);
  std::byte* own =
      static_cast<std::byte*>(call.workspace) + group.offset + lane * group.share_bytes;
  const auto resolve = [&](const Access& access) -> void* {
    const Place& place = places_[access.buffer];
    if (place.local) return own + place.offset;
    std::byte* whole = Address(access.buffer, call);
    if (access.mode == Access::Mode::kSum) return whole + lane * place.share_stride;
    if (access.mode == Access::Mode::kWhole) return whole;
    return whole +
           static_cast<int64_t>(list_.buffers[access.buffer].bytes) / group.rows * first_row;
  };
  void** reads = pointers_[lane].data();
  void** writes = std::transform(step.reads.begin(), step.reads.end(), reads, resolve);
  std::transform(step.writes.begin(), step.writes.end(), writes, resolve);
  const Frame frame = {reads, writes,      own + group.scratch_offset, first_row, rows,
                       share, group.shares};

  if (call.trace == nullptr) {
    step.run(frame);
    return;
  }
  const auto now = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
  };
  const double start = now();
  step.run(frame);
  call.trace(call.trace_context, step.node, share, start, now() - start);
}

void Program::RunShare(const StepGroup& group, int share, const tinyrt_call& call) {
  for (const BufferId sum : group.sums) {
    std::memset(Address(sum, call) + static_cast<size_t>(share) * places_[sum].share_stride, 0,
                list_.buffers[sum].bytes);
  }
  if (group.rows == 0) RunStep(list_.steps[group.steps[0]], group, share, 0, 0, call);
  const Range range(group.rows, share, group.shares);
  for (int64_t first = range.begin; first < range.end; first += group.tile_rows) {
    for (const size_t step : group.steps) {
      RunStep(list_.steps[step], group, share, first, std::min(group.tile_rows, range.end - first),
              call);
    }
  }
}

// Leaves each total in the first thread's copy.
void Program::AddUpSums(const StepGroup& group, int share, const tinyrt_call& call) const {
  for (const BufferId sum : group.sums) {
    const Range range(static_cast<int64_t>(list_.buffers[sum].bytes / sizeof(float)), share,
                      group.shares);
    const auto stride = static_cast<int64_t>(places_[sum].share_stride / sizeof(float));
    float* total = reinterpret_cast<float*>(Address(sum, call)) + range.begin;
    Pointwise().add_rows(total + stride, group.shares - 1, stride, range.end - range.begin, total);
  }
}

Program::Place* Program::CacheOf(const StepGroup& group) {
  const BufferId written = list_.steps[group.steps[0]].writes[0].buffer;
  return list_.buffers[written].kind == Buffer::Kind::kCache ? &places_[written] : nullptr;
}

uint64_t Program::CacheKey(const StepGroup& group, const tinyrt_call& call) const {
  const Step& step = list_.steps[group.steps[0]];
  uint64_t key = places_[step.writes[0].buffer].recipe;
  for (const Access& read : step.reads) {
    const uint64_t version = call.inputs[list_.buffers[read.buffer].index].version;
    if (version == 0) return 0;
    key = MixKey(key, version);
  }
  return key;
}

void Program::RunRounds(const tinyrt_call& call) {
  team_->Run(round_shares_, [&](size_t index, int share) {
    const auto& [group, adds_sums] = rounds_[index];
    adds_sums ? AddUpSums(*group, share, call) : RunShare(*group, share, call);
  });
  for (const Round& round : rounds_) {
    if (Place* place = CacheOf(*round.group))
      place->cache.Filled(store_, CacheKey(*round.group, call));
  }
  rounds_.clear();
  round_shares_.clear();
}

void Program::Run(const tinyrt_call& call) {
  if (call.trace != nullptr) started_ = std::chrono::steady_clock::now();
  rounds_.clear();
  round_shares_.clear();
  for (const StepGroup& group : groups_) {
    const Step& step = list_.steps[group.steps[0]];
    if (Place* place = CacheOf(group)) {
      const size_t bytes = list_.buffers[step.writes[0].buffer].bytes;
      if (!place->cache.NeedsFilling(store_, CacheKey(group, call), bytes)) continue;
    }
    // A step that starts its own threads must run outside our parallel region. So run the waiting
    // rounds first, and then this step alone: a single share starts no region.
    if (step.own_threads) RunRounds(call);
    rounds_.push_back({&group, false});
    if (group.shares > 1 && !group.sums.empty()) rounds_.push_back({&group, true});
    round_shares_.resize(rounds_.size(), group.shares);
    if (step.own_threads) RunRounds(call);
  }
  RunRounds(call);
}

}  // namespace tinyrt::cpu
