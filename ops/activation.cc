// Relu and Softmax. Their gradients read the output, so the input need not be kept.
#include <algorithm>
#include <cmath>

#include "ops/family.h"

namespace tinyrt {
namespace {

Op::Types InferLikeBoth(const Attributes& attributes, Operands in) {
  RETURN_IF_ERROR(ExpectShape(in[1], in[0].shape));
  return LikeFirst(attributes, in);
}

absl::Status RunRelu(const Attributes& /*attributes*/, Refs in, Refs out) {
  // In this order a NaN passes through.
  std::transform(in[0].floats(), in[0].floats() + in[0].size(), out[0].floats(),
                 [](float x) { return x < 0 ? 0 : x; });
  return absl::OkStatus();
}

absl::Status RunReluGrad(const Attributes& /*attributes*/, Refs in, Refs out) {
  std::transform(in[0].floats(), in[0].floats() + in[0].size(), in[1].floats(), out[0].floats(),
                 [](float dy, float y) { return y > 0 ? dy : 0; });
  return absl::OkStatus();
}

void ReluGradient(Backward& b) { b.Give(0, b.Emit("ReluGrad", {b.gradient(), b.output()})); }

Op::Types InferSoftmax(const Attributes& attributes, Operands in) {
  const int64_t axis = attributes.Int("axis", -1);
  if (AxisIndex(axis, in[0].shape) >= in[0].shape.size()) {
    return Invalid("there is no axis ", axis, ": ", in[0].HasShape());
  }
  return in.size() == 2 ? InferLikeBoth(attributes, in) : LikeFirst(attributes, in);
}

// Calls `visit(first, end, stride)` for each line of elements along the softmax's axis.
template <typename Visit>
void ForEachLine(const Attributes& attributes, const Shape& shape, const Visit& visit) {
  const size_t axis = AxisIndex(attributes.Int("axis", -1), shape);
  const int64_t stride = Product(shape, axis + 1);
  const int64_t span = shape[axis] * stride;
  for (int64_t start = 0; start < Product(shape); start += span) {
    for (int64_t first = start; first < start + stride; ++first) visit(first, first + span, stride);
  }
}

absl::Status RunSoftmax(const Attributes& attributes, Refs in, Refs out) {
  const float* x = in[0].floats();
  ForEachLine(attributes, in[0].shape, [&](int64_t first, int64_t end, int64_t stride) {
    double largest = x[first];
    for (int64_t i = first; i < end; i += stride) largest = std::max<double>(largest, x[i]);
    double sum = 0;
    for (int64_t i = first; i < end; i += stride) sum += std::exp(x[i] - largest);
    for (int64_t i = first; i < end; i += stride) {
      out[0].floats()[i] = static_cast<float>(std::exp(x[i] - largest) / sum);
    }
  });
  return absl::OkStatus();
}

absl::Status RunSoftmaxGrad(const Attributes& attributes, Refs in, Refs out) {
  const float* dy = in[0].floats();
  const float* y = in[1].floats();
  ForEachLine(attributes, in[0].shape, [&](int64_t first, int64_t end, int64_t stride) {
    double mean = 0;
    for (int64_t i = first; i < end; i += stride) mean += double{dy[i]} * y[i];
    for (int64_t i = first; i < end; i += stride) {
      out[0].floats()[i] = static_cast<float>(y[i] * (dy[i] - mean));
    }
  });
  return absl::OkStatus();
}

void SoftmaxGradient(Backward& b) {
  b.Give(0, b.Emit("SoftmaxGrad", {b.gradient(), b.output()}, b.attributes()));
}

}  // namespace

std::vector<Op> ActivationOps() {
  return {
      {"Relu", "f", {}, LikeFirst, RunRelu, ReluGradient, kOnnx},
      {"ReluGrad", "ff", {}, InferLikeBoth, RunReluGrad},
      {"Softmax", "f", {{"axis", Kind::kInt}}, InferSoftmax, RunSoftmax, SoftmaxGradient, kOnnx},
      {"SoftmaxGrad", "ff", {{"axis", Kind::kInt}}, InferSoftmax, RunSoftmaxGrad},
  };
}

}  // namespace tinyrt
