// The gradients of a convolution that stands before a 2x2 max-pool. At most a quarter of the
// gradient of its output is not zero, and far less after ReLU and dropout, so these kernels visit
// the pool's winners alone. The result is the same.
#ifndef TINYRT_BACKENDS_CPU_LOWER_CONV_SPARSE_H_
#define TINYRT_BACKENDS_CPU_LOWER_CONV_SPARSE_H_

#include "backends/cpu/lower/lowering.h"

namespace tinyrt::cpu {

// The gradient of a pool's output with the pool's winners, both channels-last.
struct PooledGradient {
  BufferId values;
  BufferId winners;
};

// Whether `node` is a gradient of a convolution that can take `dy` in pooled form, and gains by it.
bool SuitsSparse(const Node& node, const Value& dy, int threads);

void LowerSparse(Lowering& to, const Node& node, PooledGradient dy);

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_CONV_SPARSE_H_
