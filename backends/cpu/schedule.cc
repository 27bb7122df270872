#include "backends/cpu/schedule.h"

#include <cstdint>
#include <map>

#include "absl/algorithm/container.h"

namespace tinyrt::cpu {
namespace {

struct Dependency {
  size_t step;
  bool row_by_row;  // If so, the two may share a stage.
};

std::vector<std::vector<Dependency>> FindDependencies(const StepList& list) {
  std::vector<std::vector<Dependency>> dependencies(list.steps.size());
  std::map<BufferId, Dependency> writers;
  std::map<BufferId, std::vector<size_t>> readers;
  for (size_t i = 0; i < list.steps.size(); ++i) {
    for (const Access& write : list.steps[i].writes) {
      writers[write.buffer] = {i, write.mode == Access::Mode::kRows};
      for (const BufferId old : list.buffers[write.buffer].may_overwrite) {
        for (const size_t reader : readers[old]) dependencies[i].push_back({reader, false});
      }
    }
    for (const Access& read : list.steps[i].reads) {
      readers[read.buffer].push_back(i);
      if (const auto writer = writers.find(read.buffer); writer != writers.end()) {
        dependencies[i].push_back(
            {writer->second.step, writer->second.row_by_row && read.mode == Access::Mode::kRows});
      }
    }
  }
  return dependencies;
}

}  // namespace

std::vector<std::vector<size_t>> Schedule(const StepList& list) {
  const std::vector<std::vector<Dependency>> dependencies = FindDependencies(list);
  std::vector<std::vector<size_t>> stages;
  constexpr size_t kWaiting = SIZE_MAX;
  std::vector<size_t> stage_of(list.steps.size(), kWaiting);
  const auto ready = [&](size_t step) {
    return stage_of[step] == kWaiting && absl::c_all_of(dependencies[step], [&](Dependency on) {
             return stage_of[on.step] < stages.size() + (on.row_by_row ? 1 : 0);
           });
  };

  // Steps are in dependency order, so one sweep finds all that can go now. Untiled steps go first:
  // each one that is done can only lengthen the tiled stage that follows.
  while (absl::c_linear_search(stage_of, kWaiting)) {
    for (size_t i = 0; i < list.steps.size(); ++i) {
      if (list.steps[i].rows > 0 || !ready(i)) continue;
      stage_of[i] = stages.size();
      stages.push_back({i});
    }
    std::vector<size_t> tiled;
    for (size_t i = 0; i < list.steps.size(); ++i) {
      const int64_t rows = list.steps[tiled.empty() ? i : tiled[0]].rows;
      if (rows == 0 || list.steps[i].rows != rows || !ready(i)) continue;
      stage_of[i] = stages.size();
      tiled.push_back(i);
    }
    if (!tiled.empty()) stages.push_back(tiled);
  }
  return stages;
}

}  // namespace tinyrt::cpu
