// Ops that move elements without changing them.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/algorithm/container.h"
#include "ops/family.h"

namespace tinyrt {
namespace {

Op::Types Reshaped(const Operand& x, Shape shape) {
  return std::vector<TensorType>{{x.dtype, std::move(shape)}};
}

Op::Types InferReshape(const Attributes& attributes, Operands in) {
  if (in[1].constant == nullptr || in[1].shape.size() != 1) {
    return Unsupported("the new shape, ", Quote(in[1].name), ", must be a constant list");
  }
  const std::span<const int64_t> values = in[1].constant->values<int64_t>();
  const Shape asked(values.begin(), values.end());
  const auto refuse = [&] { return Invalid("cannot reshape to ", asked, ": ", in[0].HasShape()); };

  TensorType result{in[0].dtype, asked};
  int64_t* open = nullptr;
  for (size_t axis = 0; axis < asked.size(); ++axis) {
    if (asked[axis] == 0 && !attributes.Flag("allowzero")) {
      if (axis >= in[0].shape.size()) return refuse();
      result.shape[axis] = in[0].shape[axis];
    } else if (asked[axis] == -1 && open == nullptr) {
      open = &(result.shape[axis] = 1);
    }
  }
  if (!result.Check().ok()) return refuse();
  if (open != nullptr) {
    if (result.size() == 0) return refuse();
    *open = in[0].size() / result.size();
  }
  if (result.size() != in[0].size()) return refuse();
  return Reshaped(in[0], result.shape);
}

Op::Types InferFlatten(const Attributes& attributes, Operands in) {
  const size_t axis = AxisIndex(attributes.Int("axis", 1), in[0].shape);
  if (axis > in[0].shape.size()) {
    return Invalid("there is no axis ", attributes.Int("axis", 1), ": ", in[0].HasShape());
  }
  return Reshaped(in[0], {Product(in[0].shape, 0, axis), Product(in[0].shape, axis)});
}

absl::Status RunCopy(const Attributes& /*attributes*/, Refs in, Refs out) {
  std::copy_n(in[0].as<std::byte>(), in[0].bytes(), out[0].as<std::byte>());
  return absl::OkStatus();
}

void CopyGradient(Backward& b) { b.Give(0, b.Reshape(b.gradient(), b.shape(b.input(0)))); }

// The input's axis for each of the output's. The default reverses them.
Ints Order(const Attributes& attributes, size_t rank) {
  Ints order = attributes.ints("perm");
  if (order.empty()) {
    order.resize(rank);
    std::iota(order.rbegin(), order.rend(), 0);
  }
  return order;
}

Op::Types InferTranspose(const Attributes& attributes, Operands in) {
  const Ints order = Order(attributes, in[0].shape.size());
  if (!absl::c_is_permutation(order, Order({}, in[0].shape.size()))) {
    return Invalid("perm is ", order, ", but ", in[0].HasShape());
  }
  Shape shape;
  for (const int64_t axis : order) shape.push_back(in[0].shape[static_cast<size_t>(axis)]);
  return Reshaped(in[0], shape);
}

absl::Status RunTranspose(const Attributes& attributes, Refs in, Refs out) {
  const Ints order = Order(attributes, in[0].shape.size());
  const auto width = static_cast<int64_t>(SizeOf(in[0].dtype));
  for (int64_t i = 0, size = out[0].size(); i < size; ++i) {
    int64_t source = 0;
    int64_t rest = i;
    for (size_t axis = order.size(); axis-- > 0; rest /= out[0].shape[axis]) {
      source +=
          rest % out[0].shape[axis] * Product(in[0].shape, static_cast<size_t>(order[axis]) + 1);
    }
    std::copy_n(in[0].as<std::byte>() + source * width, width, out[0].as<std::byte>() + i * width);
  }
  return absl::OkStatus();
}

void TransposeGradient(Backward& b) {
  const Ints order = Order(b.attributes(), b.shape(b.input(0)).size());
  Ints inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    inverse[static_cast<size_t>(order[i])] = static_cast<int64_t>(i);
  }
  b.Give(0, b.Emit("Transpose", {b.gradient()}, Attributes().Set("perm", inverse)));
}

}  // namespace

std::vector<Op> ShapeOps() {
  return {
      {"Identity", "a", {}, LikeFirst, RunCopy, CopyGradient, kOnnx},
      {"Reshape", "ai", {{"allowzero", Kind::kInt}}, InferReshape, RunCopy, CopyGradient, kOnnx},
      {"Flatten", "a", {{"axis", Kind::kInt}}, InferFlatten, RunCopy, CopyGradient, kOnnx},
      {"Transpose",
       "a",
       {{"perm", Kind::kInts}},
       InferTranspose,
       RunTranspose,
       TransposeGradient,
       kOnnx},
  };
}

}  // namespace tinyrt
