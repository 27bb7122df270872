#include "ops/training.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ops/autodiff.h"
#include "ops/registry.h"
#include "plugin/random.h"

namespace tinyrt {
namespace {

absl::StatusOr<ValueIds> AddRandomDropout(Graph& graph, const Node& node, const ValueIds& inputs,
                                          ValueId step, uint64_t key) {
  float ratio = 0.5F;
  if (inputs.size() == 2) {
    const GraphValue& given = graph.value(inputs[1]);
    if (given.kind != GraphValue::Kind::kConstant || given.type->dtype != DType::kFloat32 ||
        given.type->size() != 1) {
      return Unsupported(node.Title(), ": to train, the ratio must be one constant float");
    }
    ratio = given.storage->host().values<float>()[0];
  }
  if (ratio == 0) return ValueIds{inputs[0]};
  return graph.AddNode(
      node.name, GetOp("RandomDropout"), {inputs[0], step},
      Attributes().SetFloat("ratio", ratio).SetInt("key", static_cast<int64_t>(key)));
}

absl::StatusOr<ValueIds> AddBatchNormTraining(Graph& graph, const Node& node,
                                              const ValueIds& inputs) {
  ASSIGN_OR_RETURN(const ValueIds outputs,
                   graph.AddNode(node.name, GetOp("BatchNormTraining"), inputs, node.attributes));
  RETURN_IF_ERROR(graph.AddUpdate(inputs[3], outputs[1]));
  RETURN_IF_ERROR(graph.AddUpdate(inputs[4], outputs[2]));
  return outputs;
}

absl::StatusOr<ValueIds> AddNetwork(Graph& graph, const Graph& network, const StepInputs& step,
                                    uint64_t seed) {
  uint64_t dropouts = 0;
  const auto rewrite = [&](Graph& into, const Node& node, const ValueIds& inputs) {
    if (node.op->name == "Dropout") {
      return AddRandomDropout(into, node, inputs, step.step,
                              KeyFor(seed, RandomUse::kDropout, dropouts++));
    }
    if (node.op->name == "BatchNormalization") return AddBatchNormTraining(into, node, inputs);
    return into.AddNode(node.name, *node.op, inputs, node.attributes);
  };
  return graph.Inline(network, {step.examples}, rewrite);
}

struct OptimizerKind {
  const char* op;
  std::vector<const char*> states;
  Attributes attributes;
};

OptimizerKind Describe(const Recipe& recipe) {
  if (recipe.optimizer == Optimizer::kSgd) {
    return {"Sgd",
            {"velocity"},
            Attributes()
                .SetFloat("momentum", recipe.momentum)
                .SetInt("nesterov", recipe.nesterov ? 1 : 0)
                .SetFloat("weight_decay", recipe.weight_decay)};
  }
  const char* decay = recipe.optimizer == Optimizer::kAdamW ? "decoupled_decay" : "weight_decay";
  return {"Adam",
          {"first_moment", "second_moment"},
          Attributes().SetFloat("beta1", recipe.momentum).SetFloat(decay, recipe.weight_decay)};
}

absl::Status AddOptimizer(Graph& graph, const std::map<ValueId, ValueId>& gradients,
                          const StepInputs& step, const Recipe& recipe, OptimizerState& state) {
  const OptimizerKind kind = Describe(recipe);
  ValueIds inputs = {step.step, step.rate};
  ValueIds updated;
  for (const auto& [weight, gradient] : gradients) {
    inputs.insert(inputs.end(), {weight, gradient});
    updated.push_back(weight);
    for (const char* role : kind.states) {
      const std::string name = Cat(graph.value(weight).name, "/", role);
      if (!state.contains(name)) {
        ASSIGN_OR_RETURN(Tensor zeros, AllocateTensor(*graph.value(weight).type));
        state[name] = std::make_shared<Variable>(std::move(zeros));
      }
      inputs.push_back(updated.emplace_back(graph.AddVariable(name, state[name])));
    }
  }
  ASSIGN_OR_RETURN(const ValueIds outputs,
                   graph.AddNode("optimizer", GetOp(kind.op), inputs, kind.attributes));
  for (size_t i = 0; i < updated.size(); ++i) {
    RETURN_IF_ERROR(graph.AddUpdate(updated[i], outputs[i]));
  }
  return absl::OkStatus();
}

}  // namespace

uint64_t KeyFor(uint64_t seed, RandomUse use, uint64_t index) {
  return MixKey(MixKey(seed, static_cast<uint64_t>(use)), index);
}

absl::StatusOr<ValueId> AddTrainingStep(Graph& graph, const Graph& network,
                                        const StepInputs& inputs, const Recipe& recipe,
                                        OptimizerState& state) {
  const auto first = static_cast<ValueId>(graph.values().size());
  ASSIGN_OR_RETURN(const ValueIds scores, AddNetwork(graph, network, inputs, recipe.seed));
  if (scores.size() != 1) {
    return Invalid("to train, a model must have one output, but it has ", scores.size());
  }
  ValueIds weights;
  for (ValueId id = first; id < std::ssize(graph.values()); ++id) {
    if (graph.value(id).kind == GraphValue::Kind::kVariable) weights.push_back(id);
  }
  ASSIGN_OR_RETURN(const ValueIds loss,
                   graph.AddNode("loss", GetOp("CrossEntropy"), {scores[0], inputs.labels},
                                 Attributes().SetFloat("label_smoothing", recipe.label_smoothing)));
  const ValueId one = graph.AddConstant("loss/one", Tensor::Of({1.0F}, {}));
  ASSIGN_OR_RETURN(const auto gradients, AddGradients(graph, loss[0], one, weights));
  if (gradients.empty()) return Invalid("the model has no weights to train");
  RETURN_IF_ERROR(AddOptimizer(graph, gradients, inputs, recipe, state));
  return loss[0];
}

float LearningRate(const Recipe& recipe, int64_t step, int64_t total) {
  if (recipe.schedule == Schedule::kConstant) return recipe.learning_rate;
  constexpr double kPeakAt = 0.25;
  constexpr double kStart = 1.0 / 25;
  const double done = static_cast<double>(step) / static_cast<double>(total);
  const double share = done < kPeakAt ? kStart + (1 - kStart) * done / kPeakAt
                                      : std::max(0.0, (1 - done) / (1 - kPeakAt));
  return static_cast<float>(share * recipe.learning_rate);
}

}  // namespace tinyrt
