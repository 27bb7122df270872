#include "compiler/stages.h"

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "compiler/specialise.h"
#include "runtime/signature.h"

namespace tinyrt {
namespace {

ValueIds StaticInputs(const Node& node) {
  ValueIds ids;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (IsStatic(*node.op, i)) ids.push_back(node.inputs[i]);
  }
  return ids;
}

// Divides the nodes into stages, setting only Stage::nodes. A new stage starts at a node that needs
// the elements of a value which the current stage computes at run time.
std::vector<Stage> Cut(const Graph& source) {
  std::vector<Stage> stages(1);
  // For each value that this stage computes, whether it folds to a constant.
  absl::btree_map<ValueId, bool> folded;
  const auto known = [&](ValueId id) {
    return folded.contains(id) ? folded[id] : source.value(id).constant() != nullptr;
  };
  for (const Node* node : source.LiveNodes()) {
    if (absl::c_any_of(StaticInputs(*node),
                       [&](ValueId id) { return folded.contains(id) && !folded[id]; })) {
      stages.emplace_back();
      folded.clear();
    }
    stages.back().nodes.push_back(node);
    const Op& op = *node->op;
    const bool folds = op.name == "Shape" || op.name == "Size" ||
                       (op.folds && absl::c_all_of(node->inputs, known));
    for (const ValueId id : node->outputs) folded[id] = folds;
  }
  return stages;
}

}  // namespace

std::vector<Stage> SplitIntoStages(const Graph& source) {
  std::vector<Stage> stages = Cut(source);
  // Finds each stage's inputs and outputs, last stage first. A value that a later stage needs is
  // passed on through every stage in between.
  ValueIds needed = source.outputs();
  for (size_t i = stages.size(); i-- > 0;) {
    Stage& stage = stages[i];
    stage.outputs = needed;
    absl::btree_set<ValueId> reads(needed.begin(), needed.end());
    absl::btree_set<ValueId> decisive;
    for (const Node* node : stage.nodes) {
      reads.insert(node->inputs.begin(), node->inputs.end());
      for (const ValueId id : StaticInputs(*node)) decisive.insert(id);
    }
    for (const Node* node : stage.nodes) {
      for (const ValueId id : node->outputs) reads.erase(id);
    }
    if (i == 0) {
      for (const GraphInput& input : source.inputs()) stage.inputs.push_back(input.value);
    } else {
      absl::erase_if(reads, [&](ValueId id) { return source.value(id).storage != nullptr; });
      stage.inputs.assign(reads.begin(), reads.end());
    }
    for (size_t index = 0; index < stage.inputs.size(); ++index) {
      if (decisive.contains(stage.inputs[index])) stage.pinned.push_back(index);
    }
    needed = stage.inputs;
  }
  return stages;
}

absl::StatusOr<Graph> SpecialiseStage(const Graph& source, const Stage& stage,
                                      std::span<const Tensor> inputs) {
  Graph graph;
  Inliner inliner(graph, source);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = source.value(stage.inputs[i]).name;
    const bool pinned = absl::c_linear_search(stage.pinned, i);
    if (pinned) inliner.Bind(stage.inputs[i], graph.AddConstant(name, inputs[i].Clone()));
    ASSIGN_OR_RETURN(const ValueId input, graph.AddInput(name, TensorType::Of(inputs[i])));
    if (!pinned) inliner.Bind(stage.inputs[i], input);
  }
  for (const Node* node : stage.nodes) RETURN_IF_ERROR(inliner.Specialise(*node));
  for (const ValueId output : inliner.Translate(stage.outputs)) graph.AddOutput(output);
  return graph;
}

}  // namespace tinyrt
