#include "backends/cpu/lower/lower.h"

#include <array>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "backends/cpu/lower/lowering.h"
#include "ops/registry.h"
#include "plugin/guard.h"

namespace tinyrt::cpu {
namespace {

struct Rule {
  std::string_view op;
  bool (*lower)(Lowering&, const Node&);
};

// An op's rules are tried in this order.
constexpr auto kRules = std::to_array<Rule>({
    {"Add", LowerBinary},
    {"Adam", LowerOptimizer},
    {"AveragePool", LowerAveragePool},
    {"AveragePoolGrad", LowerAveragePoolGrad},
    {"BatchNormGrad", LowerBatchNormGrad},
    {"BatchNormTraining", LowerBatchNorm},
    {"BatchNormalization", LowerBatchNorm},
    {"Conv", LowerPooledConv},
    {"Conv", LowerDirectConv},
    {"Conv", LowerDnnlConv},
    {"ConvInputGrad", LowerDirectConvInputGrad},
    {"ConvInputGrad", LowerDnnlConvInputGrad},
    {"ConvWeightGrad", LowerDirectConvWeightGrad},
    {"ConvWeightGrad", LowerDnnlConvWeightGrad},
    {"CrossEntropy", LowerCrossEntropy},
    {"CrossEntropyGrad", LowerCrossEntropyGrad},
    {"Div", LowerBinary},
    {"Dropout", LowerReshape},
    {"Flatten", LowerReshape},
    {"Gemm", LowerSmallProduct},
    {"Gemm", LowerDnnlProduct},
    {"GlobalAveragePool", LowerAveragePool},
    {"GlobalMaxPool", LowerMaxPool},
    {"Identity", LowerReshape},
    {"LoadBatch", LowerLoadBatch},
    {"MatMul", LowerSmallProduct},
    {"MatMul", LowerDnnlProduct},
    {"MaxPool", LowerMaxPool},
    {"MaxPoolGrad", LowerMaxPoolGrad},
    {"Mul", LowerBinary},
    {"RandomDropout", LowerRandomDropout},
    {"Relu", LowerRelu},
    {"ReluGrad", LowerBinary},
    {"Reshape", LowerReshape},
    {"Sgd", LowerOptimizer},
    {"Sub", LowerBinary},
    {"SumTo", LowerSumTo},
});

void LowerReference(Lowering& to, const Node& node) {
  Step step;
  std::vector<TensorRef> inputs;
  std::vector<TensorRef> outputs;
  for (const Value* value : node.inputs) {
    step.reads.push_back(Whole(to.Read(*value)));
    inputs.push_back({{static_cast<DType>(value->dtype), value->shape}});
  }
  for (const Value* value : node.outputs) {
    step.writes.push_back(Whole(to.Write(*value)));
    outputs.push_back({{static_cast<DType>(value->dtype), value->shape}});
  }
  step.run = [run = GetOp(node.op).run, title = node.title(), attributes = node.attributes, inputs,
              outputs](const Frame& frame) mutable {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i].data = frame.reads[i];
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].data = frame.writes[i];
    const absl::Status status = About(title, run(attributes, inputs, outputs));
    if (!status.ok()) throw plugin::Failure(MessageOf(status));
  };
  to.Add(std::move(step));
}

void LowerNode(Lowering& to, const Node& node) {
  const auto empty = [](const Value* value) { return value->size() == 0; };
  if (absl::c_none_of(node.inputs, empty) && absl::c_none_of(node.outputs, empty)) {
    for (const Rule& rule : kRules) {
      if (rule.op == node.op && rule.lower(to, node)) return;
    }
  }
  LowerReference(to, node);
}

}  // namespace

StepList Lower(const plugin::Subgraph& graph, const tinyrt_compiler& compiler, int threads) {
  Lowering lowering(compiler, threads);
  for (const Node& node : graph.nodes()) {
    if (lowering.Begin(node)) LowerNode(lowering, node);
  }
  return std::move(lowering).Finish(graph);
}

}  // namespace tinyrt::cpu
