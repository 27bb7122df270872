// Ops whose output size depends on the values of their inputs. A plan treats those inputs as
// constants, so it is made again when they change.
#include <algorithm>
#include <array>
#include <cmath>

#include "absl/algorithm/container.h"
#include "ops/family.h"

namespace tinyrt {
namespace {

struct Suppression : Schema {
  bool center_point_box = Flag("center_point_box");
};

std::vector<TensorRef> ConstantsOf(Operands in) {
  std::vector<TensorRef> refs;
  for (const Operand& operand : in) {
    refs.push_back(operand.constant != nullptr ? TensorRef::Of(*operand.constant)
                                               : TensorRef{operand});
  }
  return refs;
}

Op::Types InferNonZero(const Attributes& /*attributes*/, Operands in) {
  const TensorRef x = TensorRef::Of(*in[0].constant);
  int64_t count = 0;
  for (int64_t i = 0, size = x.size(); i < size; ++i) count += x.real(i) != 0 ? 1 : 0;
  return Yields({std::ssize(x.shape), count}, DType::kInt64);
}

absl::Status RunNonZero(const Attributes& /*attributes*/, Refs in, Refs out) {
  const Shape& shape = in[0].shape;
  for (int64_t i = 0, found = 0, size = in[0].size(); i < size; ++i) {
    if (in[0].real(i) == 0) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      out[0].Set(static_cast<int64_t>(axis) * out[0].shape[1] + found,
                 i / Product(shape, axis + 1) % shape[axis]);
    }
    ++found;
  }
  return absl::OkStatus();
}

struct Box {
  // From two opposite corners, or from the centre and the size.
  Box(const float* numbers, bool centred) {
    for (size_t i = 0; i < 2; ++i) {
      low[i] = centred ? numbers[i] - numbers[i + 2] / 2 : std::min(numbers[i], numbers[i + 2]);
      high[i] = centred ? numbers[i] + numbers[i + 2] / 2 : std::max(numbers[i], numbers[i + 2]);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  float IntersectionOverUnion(const Box& other) const {
    float shared = 1;
    for (size_t i = 0; i < 2; ++i) {
      shared *= std::max(0.0F, std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]));
    }
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  std::array<float, 2> low = {};
  std::array<float, 2> high = {};
};

// (boxes, scores, max boxes per class, IoU threshold, score threshold) -> (image, class, box)
// triples
Ints Suppress(const Attributes& attributes, Refs in) {
  const auto option = [&](size_t i, double fallback) {
    return i < in.size() && in[i].size() > 0 ? in[i].real(0) : fallback;
  };
  const bool centred = attributes.As<Suppression>().center_point_box;
  const double most = option(2, 0);
  const double overlap = option(3, 0);
  const double least = option(4, -HUGE_VAL);
  const int64_t classes = in[1].shape[1];
  const int64_t boxes = in[1].shape[2];
  Ints selected;
  for (int64_t row = 0; boxes > 0 && row < in[1].shape[0] * classes; ++row) {
    const float* scores = in[1].floats() + row * boxes;
    Ints order;
    for (int64_t i = 0; i < boxes; ++i) {
      if (scores[i] > least) order.push_back(i);
    }
    absl::c_stable_sort(order, [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
    std::vector<Box> kept;
    for (const int64_t i : order) {
      if (static_cast<double>(kept.size()) >= most) break;
      const Box box(in[0].floats() + (row / classes * boxes + i) * 4, centred);
      if (absl::c_any_of(
              kept, [&](const Box& other) { return box.IntersectionOverUnion(other) > overlap; }))
        continue;
      kept.push_back(box);
      selected.insert(selected.end(), {row / classes, row % classes, i});
    }
  }
  return selected;
}

Op::Types InferSuppression(const Attributes& attributes, Operands in) {
  if (in[1].shape.size() != 3)
    return Invalid("expected [batch, classes, boxes], but ", in[1].HasShape());
  RETURN_IF_ERROR(ExpectShape(in[0], {in[1].shape[0], in[1].shape[2], 4}));
  return Yields({std::ssize(Suppress(attributes, ConstantsOf(in))) / 3, 3}, DType::kInt64);
}

absl::Status RunSuppression(const Attributes& attributes, Refs in, Refs out) {
  // The count may differ from the shape rule's, because kernels run with denormals read as zero and
  // shape rules do not. So resize the result to fit the output.
  Ints selected = Suppress(attributes, in);
  selected.resize(static_cast<size_t>(out[0].size()));
  absl::c_copy(selected, out[0].as<int64_t>());
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> DetectionOps() {
  return {
      {"NonZero", "A", {}, InferNonZero, RunNonZero, nullptr, kOnnx},
      {"NonMaxSuppression", "FF|IFF", Declare<Suppression>(), InferSuppression, RunSuppression,
       nullptr, kOnnx},
  };
}

}  // namespace tinyrt
