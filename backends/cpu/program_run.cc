// Runs a program. Nothing here allocates.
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
      return static_cast<std::byte*>(places_[id].cache.get());
    case Buffer::Kind::kTemporary:
      break;
  }
  return static_cast<std::byte*>(call.workspace) + places_[id].offset;
}

void Program::RunStep(const Step& step, const Stage& stage, int share, int64_t first_row,
                      int64_t rows, const tinyrt_call& call) {
  const auto lane = static_cast<size_t>(share);
  std::byte* own =
      static_cast<std::byte*>(call.workspace) + stage.offset + lane * stage.share_bytes;
  const auto resolve = [&](const Access& access) -> void* {
    const Place& place = places_[access.buffer];
    if (place.local) return own + place.offset;
    std::byte* whole = Address(access.buffer, call);
    if (access.mode == Access::Mode::kSum) return whole + lane * place.share_stride;
    if (access.mode == Access::Mode::kWhole) return whole;
    return whole +
           static_cast<int64_t>(list_.buffers[access.buffer].bytes) / stage.rows * first_row;
  };
  void** reads = pointers_[lane].data();
  void** writes = std::transform(step.reads.begin(), step.reads.end(), reads, resolve);
  std::transform(step.writes.begin(), step.writes.end(), writes, resolve);
  const Frame frame = {reads, writes, own + stage.scratch_offset, first_row, rows};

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

void Program::RunUntiled(const Stage& stage, const tinyrt_call& call) {
  const Step& step = list_.steps[stage.steps[0]];
  const BufferId written = step.writes[0].buffer;
  const bool cached = list_.buffers[written].kind == Buffer::Kind::kCache;
  const uint64_t version =
      cached ? call.inputs[list_.buffers[step.reads[0].buffer].index].version : 0;
  if (version != 0 && version == places_[written].cached_version) return;
  RunStep(step, stage, 0, 0, 0, call);
  places_[written].cached_version = version;
}

void Program::RunShare(const Stage& stage, int share, const tinyrt_call& call) {
  for (const BufferId sum : stage.sums) {
    std::memset(Address(sum, call) + static_cast<size_t>(share) * places_[sum].share_stride, 0,
                list_.buffers[sum].bytes);
  }
  const Range range(stage.rows, share, stage.shares);
  for (int64_t first = range.begin; first < range.end; first += stage.tile_rows) {
    for (const size_t step : stage.steps) {
      RunStep(list_.steps[step], stage, share, first, std::min(stage.tile_rows, range.end - first),
              call);
    }
  }
}

// Leaves each total in the first thread's copy.
void Program::AddUpSums(const Stage& stage, const tinyrt_call& call) const {
  if (stage.sums.empty() || stage.shares == 1) return;
  ParallelFor(stage.shares, [&](int share) {
    for (const BufferId sum : stage.sums) {
      const Range range(static_cast<int64_t>(list_.buffers[sum].bytes / sizeof(float)), share,
                        stage.shares);
      const auto stride = static_cast<int64_t>(places_[sum].share_stride / sizeof(float));
      Pointwise().add_rows(reinterpret_cast<float*>(Address(sum, call)) + stride + range.begin,
                           stage.shares - 1, stride, range.end - range.begin,
                           reinterpret_cast<float*>(Address(sum, call)) + range.begin);
    }
  });
}

void Program::Run(const tinyrt_call& call) {
  if (call.trace != nullptr) started_ = std::chrono::steady_clock::now();
  for (const Stage& stage : stages_) {
    if (stage.rows == 0) {
      RunUntiled(stage, call);
    } else {
      ParallelFor(stage.shares, [&](int share) { RunShare(stage, share, call); });
      AddUpSums(stage, call);
    }
  }
}

}  // namespace tinyrt::cpu
