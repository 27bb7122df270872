// Gives the kernel of a convolution or a dense layer the operands of its epilogue: a scale and a
// bias for each channel, a residual, and the bounds of a ReLU or a clamp.
#ifndef TINYRT_BACKENDS_CPU_LOWER_EPILOGUE_H_
#define TINYRT_BACKENDS_CPU_LOWER_EPILOGUE_H_

#include <optional>

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/lower/lowering.h"

namespace tinyrt::cpu {

// Which of a step's input buffers hold the epilogue's bias, scales and residual. Their addresses
// change between runs, so the kernel looks them up each time.
struct EpilogueReads {
  Epilogue In(const Frame& f) const {
    const float* terms = bias ? f.in(*bias) : nullptr;
    return {scale_offset > 0 ? terms + scale_offset : nullptr, terms,
            residual ? f.in(*residual) : nullptr, floor, ceiling};
  }

  std::optional<size_t> bias = {};
  int64_t scale_offset = 0;  // Where the scales begin in the bias's buffer, or 0 if there are none.
  std::optional<size_t> residual = {};
  float floor = -INFINITY;
  float ceiling = INFINITY;
};

class FusedEpilogue {
 public:
  // An epilogue with only a bias, which may be null, and optionally a ReLU. `y` is its result.
  FusedEpilogue(Lowering& to, const Value& y, const Value* bias, bool relu);
  // An epilogue with the layer's bias, which may be null, and as many of the nodes after the layer
  // as the kernels can run. Marks those nodes as fused.
  static FusedEpilogue After(Lowering& to, const Node& layer, const Value* bias);

  const Value& y() const { return *y_; }

  // Adds the operands to a step's reads, and makes the channels-last result its first write.
  EpilogueReads Attach(Lowering& to, Step& step) const;
  // Like Attach(), but leaves the step's writes alone. With `by_rows`, each tile gets its own rows
  // of the residual.
  EpilogueReads AttachReads(Step& step, bool by_rows) const;

 private:
  const Value* y_;
  std::optional<BufferId> terms_;
  std::optional<BufferId> residual_;
  EpilogueReads reads_;
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_EPILOGUE_H_
