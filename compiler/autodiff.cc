#include "compiler/autodiff.h"

#include "absl/algorithm/container.h"

namespace tinyrt {

absl::StatusOr<std::map<ValueId, ValueId>> AddGradients(Graph& graph, ValueId result, ValueId seed,
                                                        const ValueIds& sources) {
  Backward backward(graph);
  backward.active_.insert(sources.begin(), sources.end());
  const auto active = [&](ValueId id) { return backward.active_.contains(id); };
  for (const Node& node : graph.nodes()) {
    if (absl::c_any_of(node.inputs, active) && IsFloat(backward.dtype(node.outputs[0]))) {
      backward.active_.insert(node.outputs[0]);
    }
  }

  backward.gradients_[result] = seed;
  for (size_t i = graph.nodes().size(); i-- > 0;) {
    const Node& node = backward.node_ = graph.nodes()[i];
    if (!active(node.outputs[0]) || !backward.gradients_.contains(node.outputs[0])) continue;
    if (node.op->gradient == nullptr) {
      return Unsupported(node.Title(), ": the op has no gradient, so nothing before it can train");
    }
    RETURN_IF_ERROR(Catching([&] {
                      node.op->gradient(backward);
                      return true;
                    }).status());
  }
  std::map<ValueId, ValueId> gradients;
  for (const ValueId source : sources) gradients.insert(backward.gradients_.extract(source));
  return gradients;
}

void Backward::Give(size_t i, ValueId gradient) {
  if (!Needs(i)) return;
  gradient = SumTo(gradient, shape(input(i)));
  const auto [entry, first] = gradients_.try_emplace(input(i), gradient);
  if (!first) entry->second = Emit("Add", {entry->second, gradient});
}

Node Backward::Part(const Op& op) { return {Cat(node_.name, "/", op.name), &op, {}, {}}; }

}  // namespace tinyrt
