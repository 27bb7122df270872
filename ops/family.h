// What the op families have in common.
#ifndef TINYRT_OPS_FAMILY_H_
#define TINYRT_OPS_FAMILY_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ops/autodiff.h"
#include "ops/registry.h"
#include "runtime/op.h"
#include "runtime/status.h"

namespace tinyrt {

using Kind = AttributeSpec::Kind;
using Operands = Op::Operands;
using Refs = Op::Refs;

inline constexpr bool kOnnx = true;  // For Op::onnx.

// One float output.
inline Op::Types Yields(Shape shape) {
  return std::vector<TensorType>{{DType::kFloat32, std::move(shape)}};
}

// The shape rule of an op whose output is like its first input.
inline Op::Types LikeFirst(const Attributes& /*attributes*/, Operands inputs) {
  return std::vector<TensorType>{inputs[0]};
}

inline absl::Status ExpectShape(const Operand& operand, const Shape& shape) {
  if (operand.shape == shape) return absl::OkStatus();
  return Invalid("expected the shape ", shape, ", but ", operand.HasShape());
}

inline absl::Status ExpectScalar(const Operand& operand) {
  if (operand.size() == 1) return absl::OkStatus();
  return Invalid("expected one number, but ", operand.HasShape());
}

// An axis as ONNX gives it, counted from the end when negative.
inline size_t AxisIndex(int64_t axis, const Shape& shape) {
  return static_cast<size_t>(axis < 0 ? axis + std::ssize(shape) : axis);
}

}  // namespace tinyrt

#endif  // TINYRT_OPS_FAMILY_H_
