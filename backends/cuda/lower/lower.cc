#include "backends/cuda/lower/lower.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "common/pointwise_ops.h"

namespace tinyrt::cuda {
namespace {

struct Rule {
  std::string_view op;
  void (*lower)(Lowering&, const Node&);
  std::string (*why_not)(const Gpu&, const Node&) = nullptr;
};

constexpr auto kRules = std::to_array<Rule>({
    {"ActivationGrad", LowerElementwise},
    {"Adam", LowerOptimizer},
    {"AllReduce", LowerAllReduce, WhyNotAllReduce},
    {"AveragePool", LowerAveragePool},
    {"AveragePoolGrad", LowerAveragePool},
    {"BatchNormGrad", LowerGradient},
    {"BatchNormTraining", LowerBatchNorm},
    {"BatchNormalization", LowerBatchNorm},
    {"Concat", LowerConcat},
    {"Conv", LowerConv, WhyNotConv},
    {"ConvInputGrad", LowerConvInputGrad, WhyNotConv},
    {"ConvWeightGrad", LowerConvWeightGrad, WhyNotConv},
    {"CrossEntropy", LowerCrossEntropy},
    {"CrossEntropyGrad", LowerCrossEntropy},
    {"Expand", LowerElementwise},
    {"Flatten", LowerReshape},
    {"Gemm", LowerProduct},
    {"GlobalAveragePool", LowerReduction},
    {"GlobalMaxPool", LowerMaxPool},
    {"LoadBatch", LowerLoadBatch, WhyNotLoadBatch},
    {"LogSoftmax", LowerSoftmax},
    {"LossScale", LowerLossScale},
    {"MatMul", LowerProduct, WhyNotProduct},
    {"MaxPool", LowerMaxPool},
    {"MaxPoolGrad", LowerGradient},
    {"MaxTo", LowerReduction},
    {"MinTo", LowerReduction},
    {"RandomDropout", LowerRandomDropout},
    {"Relu", LowerRelu},
    {"ReluGrad", LowerGradient},
    {"Resample", LowerPick},
    {"Reshape", LowerReshape},
    {"ScaledAdam", LowerOptimizer},
    {"ScaledSgd", LowerOptimizer},
    {"Sgd", LowerOptimizer},
    {"Softmax", LowerSoftmax},
    {"SoftmaxGrad", LowerSoftmax},
    {"Standardise", LowerStandardise},
    {"SumTo", LowerReduction},
    {"Take", LowerPick},
    {"Transpose", LowerTranspose},
});

const Rule* FindRule(const Node& node) {
  static constexpr Rule kElementwise = {"", LowerElementwise};
  const auto* rule = std::ranges::find(kRules, node.op, &Rule::op);
  if (rule != kRules.end()) return rule;
  return ActivationOf(node.op, node.attributes) || OperationOf(node.op) ? &kElementwise : nullptr;
}

}  // namespace

std::string WhyNot(const Gpu& gpu, const Node& node) {
  const Rule* rule = FindRule(node);
  if (rule == nullptr) return Cat("no ", node.op, " kernel");
  if (node.output().dtype != TINYRT_FLOAT32) return "only float32";
  for (const auto& values : {node.inputs, node.outputs}) {
    for (const Value* value : values) {
      if (value->size() == 0) return Cat(Quote(value->name), " is empty");
      if (value->shape.size() > kMaxRank) return Cat(Quote(value->name), " has too many axes");
      if (value->dtype == TINYRT_FLOAT32 && value->size() >= kMaxCount) {
        return Cat(Quote(value->name), " has 2^30 elements or more");
      }
    }
  }
  return rule->why_not != nullptr ? rule->why_not(gpu, node) : "";
}

Schedule Lower(Gpu& gpu, const plugin::Subgraph& graph, const tinyrt_compiler& compiler) {
  Schedule schedule;
  Lowering lowering(gpu, compiler, schedule);
  for (const Node& node : graph.nodes()) {
    try {
      if (lowering.Begin(node)) FindRule(node)->lower(lowering, node);
      lowering.End();
    } catch (const plugin::Failure& failure) {
      throw plugin::Failure(Cat(node.title(), ": ", failure.what()), failure.code());
    }
  }
  lowering.Finish();
  return schedule;
}

}  // namespace tinyrt::cuda
