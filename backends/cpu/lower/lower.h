// Turns nodes into steps: picks kernels, layouts and fusions.
#ifndef TINYRT_BACKENDS_CPU_LOWER_LOWER_H_
#define TINYRT_BACKENDS_CPU_LOWER_LOWER_H_

#include "backends/cpu/step.h"
#include "common/subgraph.h"
#include "tinyrt/plugin.h"

namespace tinyrt::cpu {

class Lowering;

// The steps do not refer to `graph`.
StepList Lower(const plugin::Subgraph& graph, const tinyrt_compiler& compiler,
               const tinyrt_device_options& options);

// Each rule adds the steps for a node, none of whose tensors is empty, or returns false having
// added nothing.
bool LowerActivation(Lowering& to, const plugin::Node& node);
bool LowerActivationGrad(Lowering& to, const plugin::Node& node);
bool LowerAllReduce(Lowering& to, const plugin::Node& node);
bool LowerAveragePoolGrad(Lowering& to, const plugin::Node& node);
bool LowerBatchNorm(Lowering& to, const plugin::Node& node);
bool LowerBatchNormGrad(Lowering& to, const plugin::Node& node);
bool LowerBinary(Lowering& to, const plugin::Node& node);
bool LowerCast(Lowering& to, const plugin::Node& node);
bool LowerConcat(Lowering& to, const plugin::Node& node);
bool LowerConv(Lowering& to, const plugin::Node& node);
bool LowerConvInputGrad(Lowering& to, const plugin::Node& node);
bool LowerCrossEntropy(Lowering& to, const plugin::Node& node);
bool LowerCrossEntropyGrad(Lowering& to, const plugin::Node& node);
bool LowerDepthwiseConv(Lowering& to, const plugin::Node& node);
bool LowerDepthwiseInputGrad(Lowering& to, const plugin::Node& node);
bool LowerDepthwiseWeightGrad(Lowering& to, const plugin::Node& node);
bool LowerDirectWeightGrad(Lowering& to, const plugin::Node& node);
bool LowerDnnlConv(Lowering& to, const plugin::Node& node);
bool LowerDnnlConvInputGrad(Lowering& to, const plugin::Node& node);
bool LowerDnnlConvWeightGrad(Lowering& to, const plugin::Node& node);
bool LowerDnnlProduct(Lowering& to, const plugin::Node& node);
bool LowerExpand(Lowering& to, const plugin::Node& node);
bool LowerLoadBatch(Lowering& to, const plugin::Node& node);
bool LowerMaxPoolGrad(Lowering& to, const plugin::Node& node);
bool LowerOptimizer(Lowering& to, const plugin::Node& node);
bool LowerPool(Lowering& to, const plugin::Node& node);
bool LowerPooledConv(Lowering& to, const plugin::Node& node);
bool LowerRandomDropout(Lowering& to, const plugin::Node& node);
bool LowerResample(Lowering& to, const plugin::Node& node);
bool LowerReshape(Lowering& to, const plugin::Node& node);
bool LowerSmallProduct(Lowering& to, const plugin::Node& node);
bool LowerSoftmax(Lowering& to, const plugin::Node& node);
bool LowerStandardise(Lowering& to, const plugin::Node& node);
bool LowerStridedInputGrad(Lowering& to, const plugin::Node& node);
bool LowerSumTo(Lowering& to, const plugin::Node& node);
bool LowerTake(Lowering& to, const plugin::Node& node);
bool LowerTranspose(Lowering& to, const plugin::Node& node);
bool LowerWinogradWeightGrad(Lowering& to, const plugin::Node& node);

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_LOWER_H_
