// Add, Sub, Mul and Div with broadcasting, and the sum that undoes it.
#include <algorithm>
#include <functional>

#include "ops/broadcast.h"
#include "ops/family.h"

namespace tinyrt {
namespace {

Op::Types InferBinary(const Attributes& /*attributes*/, Operands in) {
  const std::optional<Shape> shape = Broadcast(in[0].shape, in[1].shape);
  if (!shape) {
    return Invalid("the shapes do not broadcast: ", in[0].HasShape(), " and ", in[1].HasShape());
  }
  return Yields(*shape);
}

template <typename Function>
absl::Status RunBinary(const Attributes& /*attributes*/, Refs in, Refs out) {
  for (int64_t i = 0, size = out[0].size(); i < size; ++i) {
    out[0].floats()[i] = Function()(in[0].floats()[SourceIndex(i, out[0].shape, in[0].shape)],
                                    in[1].floats()[SourceIndex(i, out[0].shape, in[1].shape)]);
  }
  return absl::OkStatus();
}

ValueId SumToInput(Backward& b, size_t i, ValueId gradient) {
  return b.SumTo(gradient, b.shape(b.input(i)));
}

template <int kSign>
void SumGradient(Backward& b) {
  if (b.Needs(0)) b.Give(0, SumToInput(b, 0, b.gradient()));
  if (b.Needs(1)) b.Give(1, b.Scale(SumToInput(b, 1, b.gradient()), kSign));
}

void MulGradient(Backward& b) {
  for (const size_t i : {0U, 1U}) {
    if (b.Needs(i)) b.Give(i, SumToInput(b, i, b.Emit("Mul", {b.gradient(), b.input(1 - i)})));
  }
}

void DivGradient(Backward& b) {
  const ValueId quotient = b.Emit("Div", {b.gradient(), b.input(1)});
  if (b.Needs(0)) b.Give(0, SumToInput(b, 0, quotient));
  if (b.Needs(1)) b.Give(1, b.Scale(SumToInput(b, 1, b.Emit("Mul", {quotient, b.output()})), -1));
}

Op::Types InferSumTo(const Attributes& attributes, Operands in) {
  const Shape& shape = attributes.ints("shape");
  if (Broadcast(shape, in[0].shape) != in[0].shape) {
    return Invalid("cannot sum to ", shape, ": ", in[0].HasShape());
  }
  return Yields(shape);
}

absl::Status RunSumTo(const Attributes& /*attributes*/, Refs in, Refs out) {
  std::fill_n(out[0].floats(), out[0].size(), 0.0F);
  for (int64_t i = 0, size = in[0].size(); i < size; ++i) {
    out[0].floats()[SourceIndex(i, in[0].shape, out[0].shape)] += in[0].floats()[i];
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> ArithmeticOps() {
  return {
      {"Add", "ff", {}, InferBinary, RunBinary<std::plus<>>, SumGradient<1>, kOnnx},
      {"Sub", "ff", {}, InferBinary, RunBinary<std::minus<>>, SumGradient<-1>, kOnnx},
      {"Mul", "ff", {}, InferBinary, RunBinary<std::multiplies<>>, MulGradient, kOnnx},
      {"Div", "ff", {}, InferBinary, RunBinary<std::divides<>>, DivGradient, kOnnx},
      {"SumTo", "f", {{"shape", Kind::kInts}}, InferSumTo, RunSumTo},
  };
}

}  // namespace tinyrt
