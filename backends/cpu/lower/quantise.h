// What the rules for 8-bit integers share.
#ifndef TINYRT_BACKENDS_CPU_LOWER_QUANTISE_H_
#define TINYRT_BACKENDS_CPU_LOWER_QUANTISE_H_

#include <cstddef>
#include <optional>

#include "backends/cpu/kernels/integer.h"
#include "backends/cpu/lower/lowering.h"

namespace tinyrt::cpu {

// Which of a step's input buffers hold the scale and the zero point of `bytes`. Either may be null,
// for 1 and 0.
class QuantisationReads {
 public:
  QuantisationReads(Lowering& to, const Value& bytes, const Value* scale, const Value* zero,
                    Step& step);

  Quantisation In(const Frame& f) const {
    return {scale_ ? *f.in(*scale_) : 1, (zero_ ? *f.in<uint8_t>(*zero_) : 0) ^ flip_, flip_};
  }

 private:
  std::optional<size_t> scale_;
  std::optional<size_t> zero_;
  uint8_t flip_;
};

// Adds a step that writes the floats of `bytes`, in `layout`, to `target`.
void AddDequantise(Lowering& to, const Value& bytes, Layout layout, const Value* scale,
                   const Value* zero, BufferId target);

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_QUANTISE_H_
