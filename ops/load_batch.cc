// Gathers a batch from a data set that stays on the device: scaled, and perhaps flipped and
// shifted.
#include <algorithm>

#include "common/random.h"
#include "ops/family.h"

namespace tinyrt {
namespace {

// (images, labels, indices, step, first_row) -> pixel * scale + offset, labels
Op::Types Infer(const Attributes& attributes, Operands in) {
  Shape shape = in[0].shape;
  if (shape.size() != 4 || in[0].size() == 0 || Product(shape, 1) > INT32_MAX) {
    return Invalid("expected [examples, channels, height, width], but ", in[0].HasShape());
  }
  RETURN_IF_ERROR(ExpectShape(in[1], {shape[0]}));
  RETURN_IF_ERROR(ExpectShape(in[2], {in[2].size()}));
  for (const Operand& scalar : in.subspan(3)) RETURN_IF_ERROR(ExpectScalar(scalar));
  for (const char* name : {"scale", "offset"}) {
    if (std::ssize(attributes.floats(name)) != shape[1]) {
      return Invalid(name, " needs one entry per channel: ", in[0].HasShape());
    }
  }
  if (const int64_t shift = attributes.Int("max_shift", 0); shift < 0 || shift > 1024) {
    return Invalid("max_shift must be from 0 to 1024, but is ", shift);
  }
  shape[0] = in[2].size();
  return std::vector<TensorType>{{DType::kFloat32, shape}, in[2]};
}

absl::Status Run(const Attributes& attributes, Refs in, Refs out) {
  const Shape& shape = in[0].shape;
  const auto height = static_cast<int32_t>(shape[2]);
  const auto width = static_cast<int32_t>(shape[3]);
  float* pixel = out[0].floats();
  const int64_t first_row = in.size() > 4 ? *in[4].as<int64_t>() : 0;
  for (int64_t row = 0; row < in[2].size(); ++row) {
    const int64_t example = std::clamp<int64_t>(in[2].as<int64_t>()[row], 0, shape[0] - 1);
    out[1].as<int64_t>()[row] = in[1].as<int64_t>()[example];
    const Augmentation move(
        attributes.Flag("flip"), static_cast<int32_t>(attributes.Int("max_shift", 0)),
        attributes.Int("key", 0), *in[3].as<int64_t>(), static_cast<uint32_t>(first_row + row));
    for (int64_t c = 0; c < shape[1]; ++c) {
      const uint8_t* plane = in[0].as<uint8_t>() + (example * shape[1] + c) * height * width;
      const float scale = attributes.floats("scale")[static_cast<size_t>(c)];
      const float offset = attributes.floats("offset")[static_cast<size_t>(c)];
      for (int32_t y = 0; y < height; ++y) {
        for (int32_t x = 0; x < width; ++x) {
          const float value = plane[move.SourceY(y, height) * width + move.SourceX(x, width)];
          *pixel++ = value * scale + offset;
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> LoadBatchOps() {
  const std::vector<AttributeSpec> attributes = {{"scale", Kind::kFloats},
                                                 {"offset", Kind::kFloats},
                                                 {"flip", Kind::kInt},
                                                 {"max_shift", Kind::kInt},
                                                 {"key", Kind::kInt}};
  return {{"LoadBatch", "uiii|i", attributes, Infer, Run}};
}

}  // namespace tinyrt
