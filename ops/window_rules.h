// The checks that convolutions and pools share.
#ifndef TINYRT_OPS_WINDOW_RULES_H_
#define TINYRT_OPS_WINDOW_RULES_H_

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "runtime/op.h"

namespace tinyrt {

// auto_pad, dilations, kernel_shape, pads and strides, followed by `more`.
std::vector<AttributeSpec> WindowAttributes(const std::vector<AttributeSpec>& more);

// The list must be empty, or hold `count` numbers from `least` to 2^28.
absl::Status CheckList(const std::string& name, const Ints& list, size_t count, int64_t least);

// Refuses all but [batch, channels, length] and [batch, channels, height, width].
absl::Status CheckImage(const Operand& image);

// The shape that results when a window of the sizes `kernel` slides over `image`. Once this has
// succeeded, ReadWindow() is safe, and its numbers fit 32 bits.
absl::StatusOr<Shape> WindowedShape(const Attributes& attributes, const Operand& image,
                                    const Shape& kernel, int64_t channels);

// Stands for the input of the forward node, which a gradient node knows only by this attribute.
absl::StatusOr<Operand> OperandFrom(const Attributes& attributes, const char* name);

}  // namespace tinyrt

#endif  // TINYRT_OPS_WINDOW_RULES_H_
