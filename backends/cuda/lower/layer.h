// The weights and the bias of a convolution or a dense layer, with the batch norm and the other
// channel ops of its epilogue folded into them.
#ifndef TINYRT_BACKENDS_CUDA_LOWER_LAYER_H_
#define TINYRT_BACKENDS_CUDA_LOWER_LAYER_H_

#include <cstddef>
#include <vector>

#include "backends/cuda/lower/lowering.h"
#include "common/epilogue.h"

namespace tinyrt::cuda {

class Layer {
 public:
  // The node's second input holds the weights, whose `output_axis` runs over its output channels.
  Layer(Lowering& to, const Node& node, size_t output_axis, std::vector<plugin::ChannelOp> ops);

  bool has_bias() const { return !ops_.empty(); }

  Buffer Weights(const Format& format = {}) const;
  Buffer Bias(Element element = Element::kFloat32) const;  // Of no kind if it has none.

 private:
  std::vector<const Value*> Operands() const;
  // Adds the step that gives an op's factor for each channel.
  Buffer FactorOf(const plugin::ChannelOp& op) const;

  Lowering& to_;
  const Value& weights_;
  size_t output_axis_;
  std::vector<plugin::ChannelOp> ops_;  // The node's own bias is the first, if it has one.
};

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_LOWER_LAYER_H_
