// ONNX's Dropout, which only marks the place and passes its input on, and the RandomDropout that
// a training graph has there.
#include <algorithm>

#include "ops/family.h"
#include "plugin/random.h"

namespace tinyrt {
namespace {

absl::Status CheckRatio(float ratio) {
  if (ratio >= 0 && ratio < 1) return absl::OkStatus();
  return Invalid("the ratio must be at least 0 and below 1, but is ", ratio);
}

// (x, ratio)
Op::Types InferDropout(const Attributes& attributes, Operands in) {
  if (in.size() == 2) {
    RETURN_IF_ERROR(ExpectScalar(in[1]));
    if (in[1].constant != nullptr) RETURN_IF_ERROR(CheckRatio(in[1].constant->values<float>()[0]));
  }
  return LikeFirst(attributes, in);
}

absl::Status RunDropout(const Attributes& /*attributes*/, Refs in, Refs out) {
  std::copy_n(in[0].floats(), in[0].size(), out[0].floats());
  return absl::OkStatus();
}

void DropoutGradient(Backward& b) { b.Give(0, b.gradient()); }

// (x, step)
Op::Types InferRandom(const Attributes& attributes, Operands in) {
  RETURN_IF_ERROR(CheckRatio(attributes.Float("ratio", 0)));
  RETURN_IF_ERROR(ExpectScalar(in[1]));
  return LikeFirst(attributes, in);
}

absl::Status RunRandom(const Attributes& attributes, Refs in, Refs out) {
  const DropoutMask mask(attributes.Float("ratio", 0), attributes.Int("key", 0),
                         *in[1].as<int64_t>());
  for (int64_t i = 0, size = in[0].size(); i < size; ++i) {
    out[0].floats()[i] = in[0].floats()[i] * mask(static_cast<uint32_t>(i));
  }
  return absl::OkStatus();
}

// Drawing the mask again is cheaper than storing it.
void RandomGradient(Backward& b) {
  b.Give(0, b.Emit("RandomDropout", {b.gradient(), b.input(1)}, b.attributes()));
}

}  // namespace

std::vector<Op> DropoutOps() {
  const std::vector<AttributeSpec> random = {{"ratio", Kind::kFloat}, {"key", Kind::kInt}};
  return {
      {"Dropout", "f|f", {{"seed", Kind::kInt}}, InferDropout, RunDropout, DropoutGradient, kOnnx},
      {"RandomDropout", "fi", random, InferRandom, RunRandom, RandomGradient},
  };
}

}  // namespace tinyrt
