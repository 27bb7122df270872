// Orders steps so that depth-first runs are as long as the dependencies allow.
#ifndef TINYRT_BACKENDS_CPU_SCHEDULE_H_
#define TINYRT_BACKENDS_CPU_SCHEDULE_H_

#include <cstddef>
#include <vector>

#include "backends/cpu/step.h"

namespace tinyrt::cpu {

// Sorts the steps' indices into groups, which run one after another. A group is one untiled step,
// or tiled steps with the same number of rows.
std::vector<std::vector<size_t>> Schedule(const StepList& list);

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_SCHEDULE_H_
