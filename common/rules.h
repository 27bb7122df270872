// Reads what a kernel needs from a node, the same way in every backend.
#ifndef TINYRT_COMMON_RULES_H_
#define TINYRT_COMMON_RULES_H_

#include "common/geometry.h"
#include "common/subgraph.h"
#include "common/update.h"

namespace tinyrt::plugin {

// Of a Conv, ConvInputGrad or ConvWeightGrad node.
inline ConvGeometry GeometryOf(const Node& node) {
  if (node.op == "Conv") return {node.attributes, node.input(0).shape, node.input(1).shape};
  if (node.op == "ConvInputGrad")
    return {node.attributes, node.output().shape, node.input(1).shape};
  return {node.attributes, node.input(1).shape, node.output().shape};
}

inline SgdRule SgdRuleOf(const Node& node) {
  const Attributes& given = node.attributes;
  return {given.Float("momentum", 0), given.Float("weight_decay", 0), given.Flag("nesterov")};
}

inline AdamRule AdamRuleOf(const Node& node) {
  const Attributes& given = node.attributes;
  return {given.Float("beta1", 0.9F), given.Float("beta2", 0.999F), given.Float("epsilon", 1e-8F),
          given.Float("weight_decay", 0), given.Float("decoupled_decay", 0)};
}

}  // namespace tinyrt::plugin

#endif  // TINYRT_COMMON_RULES_H_
