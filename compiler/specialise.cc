#include "compiler/specialise.h"

#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

namespace tinyrt {

void Inliner::Bind(const ValueIds& theirs, const ValueIds& ours) {
  for (size_t i = 0; i < theirs.size(); ++i) Bind(theirs[i], ours[i]);
}

ValueIds Inliner::Translate(ValueIds theirs) {
  for (ValueId& id : theirs) {
    if (!ours_.contains(id)) ours_[id] = target_.AddValue(source_.value(id));
    id = ours_[id];
  }
  return theirs;
}

absl::Status Inliner::Specialise(const Node& node) {
  ASSIGN_OR_RETURN(const ValueIds results,
                   AddOp(target_, {node.name, node.op, node.attributes, Translate(node.inputs)},
                         node.outputs.size(), source_.value(node.outputs[0]).name));
  Bind(node.outputs, results);
  return absl::OkStatus();
}

absl::Status Inliner::Record(const Node& node) {
  std::vector<std::string> names;
  for (const ValueId id : node.outputs) names.push_back(source_.value(id).name);
  ASSIGN_OR_RETURN(
      const ValueIds results,
      target_.Record({node.name, node.op, node.attributes, Translate(node.inputs)}, names));
  Bind(node.outputs, results);
  return absl::OkStatus();
}

absl::StatusOr<ValueIds> Inline(Graph& graph, const Graph& source, const ValueIds& inputs,
                                const Rewrite& rewrite) {
  std::vector<TensorType> types;
  for (const ValueId id : inputs) types.push_back(*graph.value(id).type);
  RETURN_IF_ERROR(source.CheckFeeds(types));
  Inliner inliner(graph, source);
  for (size_t i = 0; i < inputs.size(); ++i) inliner.Bind(source.inputs()[i].value, inputs[i]);
  for (const Node* node : source.LiveNodes()) {
    ValueIds results;
    if (rewrite) {
      ASSIGN_OR_RETURN(results, rewrite(*node, inliner.Translate(node->inputs)));
    }
    if (results.empty()) {
      RETURN_IF_ERROR(inliner.Specialise(*node));
    } else {
      inliner.Bind(node->outputs, results);
    }
  }
  return inliner.Translate(source.outputs());
}

absl::StatusOr<Graph> FixShapes(const Graph& source, std::span<const TensorType> types) {
  RETURN_IF_ERROR(source.CheckFeeds(types));
  Graph fixed;
  ValueIds inputs;
  for (size_t i = 0; i < types.size(); ++i) {
    ASSIGN_OR_RETURN(inputs.emplace_back(),
                     fixed.AddInput(source.value(source.inputs()[i].value).name, types[i]));
  }
  ASSIGN_OR_RETURN(const ValueIds outputs, Inline(fixed, source, inputs));
  for (const ValueId output : outputs) fixed.AddOutput(output);
  return fixed;
}

TensorType ExampleOf(const TensorType& declared, int64_t batch, int64_t side) {
  TensorType example = declared;
  if (!example.shape.empty() && example.shape[0] < 0) example.shape[0] = batch;
  absl::c_replace(example.shape, kFreeAxis, side);
  return example;
}

}  // namespace tinyrt
