#include "ops/registry.h"

#include <utility>

namespace tinyrt {

const std::vector<Op>& AllOps() {
  // Never destroyed: graphs point into it, and a host may keep them in its own statics.
  static const auto* const kOps = [] {
    auto* ops = new std::vector<Op>;
    for (const auto family : {ActivationOps, ArithmeticOps, BatchNormOps, ConvOps, DropoutOps,
                              LoadBatchOps, LossOps, MatMulOps, OptimizerOps, PoolOps, ShapeOps}) {
      for (Op& op : family()) ops->push_back(std::move(op));
    }
    return ops;
  }();
  return *kOps;
}

const Op* FindOp(std::string_view name) {
  for (const Op& op : AllOps()) {
    if (op.name == name) return &op;
  }
  return nullptr;
}

const Op& GetOp(std::string_view name) {
  const Op* op = FindOp(name);
  if (op == nullptr) throw Error(ErrorCode::kInternal, Cat("there is no op ", Quote(name)));
  return *op;
}

}  // namespace tinyrt
