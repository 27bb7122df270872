// Turns nodes into steps: picks kernels, layouts and fusions.
#ifndef TINYRT_BACKENDS_CPU_LOWER_LOWER_H_
#define TINYRT_BACKENDS_CPU_LOWER_LOWER_H_

#include "backends/cpu/step.h"
#include "plugin/subgraph.h"
#include "tinyrt/plugin.h"

namespace tinyrt::cpu {

class Lowering;

// The steps do not refer to `graph`.
StepList Lower(const plugin::Subgraph& graph, const tinyrt_compiler& compiler, int threads);

// Each rule adds the steps for a node, none of whose tensors is empty, or returns false having
// added nothing.
bool LowerAveragePool(Lowering& to, const plugin::Node& node);
bool LowerAveragePoolGrad(Lowering& to, const plugin::Node& node);
bool LowerBatchNorm(Lowering& to, const plugin::Node& node);
bool LowerBatchNormGrad(Lowering& to, const plugin::Node& node);
bool LowerBinary(Lowering& to, const plugin::Node& node);
bool LowerCrossEntropy(Lowering& to, const plugin::Node& node);
bool LowerCrossEntropyGrad(Lowering& to, const plugin::Node& node);
bool LowerDirectConv(Lowering& to, const plugin::Node& node);
bool LowerDirectConvInputGrad(Lowering& to, const plugin::Node& node);
bool LowerDirectConvWeightGrad(Lowering& to, const plugin::Node& node);
bool LowerDnnlConv(Lowering& to, const plugin::Node& node);
bool LowerDnnlConvInputGrad(Lowering& to, const plugin::Node& node);
bool LowerDnnlConvWeightGrad(Lowering& to, const plugin::Node& node);
bool LowerDnnlProduct(Lowering& to, const plugin::Node& node);
bool LowerLoadBatch(Lowering& to, const plugin::Node& node);
bool LowerMaxPool(Lowering& to, const plugin::Node& node);
bool LowerMaxPoolGrad(Lowering& to, const plugin::Node& node);
bool LowerOptimizer(Lowering& to, const plugin::Node& node);
bool LowerPooledConv(Lowering& to, const plugin::Node& node);
bool LowerRandomDropout(Lowering& to, const plugin::Node& node);
bool LowerRelu(Lowering& to, const plugin::Node& node);
bool LowerReshape(Lowering& to, const plugin::Node& node);
bool LowerSmallProduct(Lowering& to, const plugin::Node& node);
bool LowerSumTo(Lowering& to, const plugin::Node& node);

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_LOWER_H_
