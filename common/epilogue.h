// Finds a layer's epilogue: the nodes after a convolution or a product that a backend can apply as
// it writes the layer's output. In order, and each optional:
//
//   y = activation(channel_ops(x) + residual)
#ifndef TINYRT_COMMON_EPILOGUE_H_
#define TINYRT_COMMON_EPILOGUE_H_

#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "common/layout.h"
#include "common/pointwise_ops.h"
#include "common/subgraph.h"

namespace tinyrt::plugin {

// A node that scales or shifts each channel by a per-channel value. Any sequence of such nodes
// folds into one scale and one shift, or into the layer's weights and bias.
struct ChannelOp {
  enum class Kind { kShift, kScale, kBatchNorm };

  Kind kind;
  // The shift, the scale, or a batch norm's scale, bias, mean and variance.
  std::vector<const Value*> operands;
  float epsilon = 0;
};

struct Epilogue {
  enum class Part { kChannelOp, kResidual, kActivation };
  // The backend's callback: returns whether it can fuse `next`, which reads `x`, as the given
  // `part` of the epilogue.
  using Takes = std::function<bool(Part part, const Node& next, const Value& x)>;

  // The output of the epilogue's last node, or of the layer if the epilogue is empty.
  const Value* y;
  std::vector<const Node*> nodes = {};
  std::vector<ChannelOp> channel_ops = {};
  const Value* residual = nullptr;
  Activation activation = {};
};

// The input of the binary `node` other than `x`. Null unless the node's op is `op` and its output
// has the shape of `x`.
inline const Value* OtherOperand(const Node& node, std::string_view op, const Value& x) {
  if (node.op != op || node.output().shape != x.shape) return nullptr;
  return node.inputs[node.inputs[0] == &x ? 1 : 0];
}

inline std::optional<ChannelOp> ChannelOpOf(const Node& node, const Value& x) {
  using enum ChannelOp::Kind;
  if (node.op == "BatchNormalization" && node.inputs[0] == &x)
    return ChannelOp{
        kBatchNorm, {node.inputs.begin() + 1, node.inputs.end()}, node.As<attr::Norm>().epsilon};
  for (const auto& [op, kind] : {std::pair("Add", kShift), std::pair("Mul", kScale)}) {
    const Value* other = OtherOperand(node, op, x);
    if (other != nullptr && x.shape.size() > 1 && other->size() == x.shape[1] &&
        InOrder(other->shape, x.shape.size(), Layout::kPlain)[1] == x.shape[1])
      return ChannelOp{kind, {other}};
  }
  return std::nullopt;
}

// Finds the epilogue that follows `x`. A node is included only if it is the sole reader of the
// value before it. If the backend stores `x` anyway, `x` may have several readers, and `first` says
// which one to start from.
inline Epilogue FindEpilogue(const Value& x, const Epilogue::Takes& takes,
                             const Node* first = nullptr) {
  using enum Epilogue::Part;
  Epilogue found = {&x};
  const Node* next = first != nullptr ? first : x.OnlyConsumer();
  const auto take = [&](Epilogue::Part part) {
    if (!takes(part, *next, *found.y)) return false;
    found.y = &found.nodes.emplace_back(next)->output();
    next = found.y->OnlyConsumer();
    return true;
  };
  while (next != nullptr) {
    const std::optional<ChannelOp> op = ChannelOpOf(*next, *found.y);
    if (!op || !take(kChannelOp)) break;
    found.channel_ops.push_back(*op);
  }
  const Value* other = next != nullptr ? OtherOperand(*next, "Add", *found.y) : nullptr;
  if (other != nullptr && other->shape == x.shape && take(kResidual)) found.residual = other;
  if (next == nullptr) return found;
  const std::optional<Activation> activation = ActivationOf(next->op, next->attributes);
  if (activation && take(kActivation)) found.activation = *activation;
  return found;
}

}  // namespace tinyrt::plugin

#endif  // TINYRT_COMMON_EPILOGUE_H_
