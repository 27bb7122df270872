#include "ops/autodiff.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "ops/registry.h"

namespace tinyrt {

absl::StatusOr<std::map<ValueId, ValueId>> AddGradients(Graph& graph, ValueId result, ValueId seed,
                                                        const ValueIds& sources) {
  Backward backward(graph);
  backward.active_.insert(sources.begin(), sources.end());
  const auto active = [&](ValueId id) { return backward.active_.contains(id); };
  for (const Node& node : graph.nodes()) {
    if (absl::c_any_of(node.inputs, active)) backward.active_.insert(node.outputs[0]);
  }

  backward.gradients_[result] = seed;
  for (size_t i = graph.nodes().size(); i-- > 0;) {
    const Node& node = backward.node_ = graph.nodes()[i];
    if (!active(node.outputs[0]) || !backward.gradients_.contains(node.outputs[0])) continue;
    if (node.op->gradient == nullptr) {
      return Unsupported(node.Title(), ": the op has no gradient, so nothing before it can train");
    }
    node.op->gradient(backward);
    RETURN_IF_ERROR(backward.status_);
  }
  std::erase_if(backward.gradients_,
                [&](const auto& entry) { return !absl::c_linear_search(sources, entry.first); });
  return std::move(backward.gradients_);
}

void Backward::Give(size_t i, ValueId gradient) {
  if (!Needs(i)) return;
  const auto [entry, first] = gradients_.try_emplace(input(i), gradient);
  if (!first) entry->second = Emit("Add", {entry->second, gradient});
}

ValueIds Backward::EmitAll(std::string_view op, const ValueIds& inputs, Attributes attributes) {
  absl::StatusOr<ValueIds> outputs =
      graph_.AddNode(Cat(node_.name, "/", op), GetOp(op), inputs, std::move(attributes));
  status_.Update(outputs.status());
  // After an error, stand-ins let the rule run to its end. No gradient op has more outputs.
  return std::move(outputs).value_or(ValueIds(3, inputs[0]));
}

ValueId Backward::Emit(std::string_view op, const ValueIds& inputs, Attributes attributes) {
  return EmitAll(op, inputs, std::move(attributes))[0];
}

ValueId Backward::Scale(ValueId value, float factor) {
  if (factor == 1) return value;
  return Emit("Mul", {value, graph_.AddConstant(node_.name + "/factor", Tensor::Of({factor}, {}))});
}

ValueId Backward::Reshape(ValueId value, const Shape& shape) {
  if (this->shape(value) == shape) return value;
  const ValueId target =
      graph_.AddConstant(node_.name + "/shape", Tensor::Of(shape, {std::ssize(shape)}));
  return Emit("Reshape", {value, target}, Attributes().SetInt("allowzero", 1));
}

ValueId Backward::SumTo(ValueId value, const Shape& shape) {
  if (this->shape(value) == shape) return value;
  return Emit("SumTo", {value}, Attributes().Set("shape", shape));
}

}  // namespace tinyrt
