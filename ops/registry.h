// Every op, by name. Each family's file holds its shape rules, reference kernels and gradients.
#ifndef TINYRT_OPS_REGISTRY_H_
#define TINYRT_OPS_REGISTRY_H_

#include <string_view>
#include <vector>

#include "runtime/op.h"

namespace tinyrt {

const std::vector<Op>& AllOps();

// Null if there is none.
const Op* FindOp(std::string_view name);

// For names that are written in tinyrt's own code.
const Op& GetOp(std::string_view name);

// The families.
std::vector<Op> ActivationOps();
std::vector<Op> ArithmeticOps();
std::vector<Op> BatchNormOps();
std::vector<Op> ConvOps();
std::vector<Op> DropoutOps();
std::vector<Op> LoadBatchOps();
std::vector<Op> LossOps();
std::vector<Op> MatMulOps();
std::vector<Op> OptimizerOps();
std::vector<Op> PoolOps();
std::vector<Op> ShapeOps();

}  // namespace tinyrt

#endif  // TINYRT_OPS_REGISTRY_H_
