// Turns nodes into steps.
#ifndef TINYRT_BACKENDS_CUDA_LOWER_LOWER_H_
#define TINYRT_BACKENDS_CUDA_LOWER_LOWER_H_

#include <string>

#include "backends/cuda/lower/lowering.h"
#include "common/subgraph.h"

namespace tinyrt::cuda {

// Why the GPU should not run `node`. Empty if it should.
std::string WhyNot(const Gpu& gpu, const plugin::Node& node);

// The schedule does not refer to `graph`.
Schedule Lower(Gpu& gpu, const plugin::Subgraph& graph, const tinyrt_compiler& compiler);

// The rules, and the limits of those that have any.
void LowerAllReduce(Lowering& to, const Node& node);
void LowerAveragePool(Lowering& to, const Node& node);
void LowerBatchNorm(Lowering& to, const Node& node);
void LowerConcat(Lowering& to, const Node& node);
void LowerConv(Lowering& to, const Node& node);
void LowerConvInputGrad(Lowering& to, const Node& node);
void LowerConvWeightGrad(Lowering& to, const Node& node);
void LowerCrossEntropy(Lowering& to, const Node& node);
void LowerElementwise(Lowering& to, const Node& node);
void LowerGradient(Lowering& to, const Node& node);
void LowerLoadBatch(Lowering& to, const Node& node);
void LowerLossScale(Lowering& to, const Node& node);
void LowerMaxPool(Lowering& to, const Node& node);
void LowerOptimizer(Lowering& to, const Node& node);
void LowerPick(Lowering& to, const Node& node);
void LowerProduct(Lowering& to, const Node& node);
void LowerRandomDropout(Lowering& to, const Node& node);
void LowerReduction(Lowering& to, const Node& node);
void LowerRelu(Lowering& to, const Node& node);
void LowerReshape(Lowering& to, const Node& node);
void LowerSoftmax(Lowering& to, const Node& node);
void LowerStandardise(Lowering& to, const Node& node);
void LowerTranspose(Lowering& to, const Node& node);
std::string WhyNotAllReduce(const Gpu& gpu, const Node& node);
std::string WhyNotConv(const Gpu& gpu, const Node& node);
std::string WhyNotLoadBatch(const Gpu& gpu, const Node& node);
std::string WhyNotProduct(const Gpu& gpu, const Node& node);

// What one rule asks of another.

// Lowers `node` if it begins the way back through an epilogue, and says whether it did.
bool TryLowerGradient(Lowering& to, const Node& node);
// The format in which the convolution that reads `images` wants them, if one does.
Format FormatForConvolutions(const Lowering& to, const Value& images);
// The function of one number that alone reads `value`, or null.
const Node* FollowingActivation(const Value& value);

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_LOWER_LOWER_H_
