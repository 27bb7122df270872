#include "runtime/tensor_type.h"

#include <algorithm>

namespace tinyrt {

size_t SizeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return sizeof(float);
    case DType::kUint8:
      return sizeof(uint8_t);
    case DType::kInt64:
      return sizeof(int64_t);
  }
  return 0;
}

std::string_view NameOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return "float32";
    case DType::kUint8:
      return "uint8";
    case DType::kInt64:
      return "int64";
  }
  return "an unknown type";
}

int64_t Product(const Shape& shape, size_t begin, size_t end) {
  int64_t product = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) product *= shape[axis];
  return product;
}

absl::Status TensorType::Check() const {
  if (SizeOf(dtype) == 0) {
    return Unsupported("element type ", static_cast<int32_t>(dtype),
                       " is not supported; float32 (1), uint8 (2) and int64 (7) are");
  }
  if (shape.size() > kMaxRank) {
    return Unsupported("a tensor has ", shape.size(), " axes; the limit is ", kMaxRank);
  }
  int64_t elements = 1;
  for (const int64_t size : shape) {
    if (size < 0) return Invalid("the shape ", shape, " has a negative size");
    // An empty axis does not excuse the others: kernels multiply any of them.
    if (size > kMaxElements / elements) {
      return Invalid("the shape ", shape, " is beyond the limit of 2^40 elements");
    }
    elements *= std::max<int64_t>(size, 1);
  }
  return absl::OkStatus();
}

std::string TensorType::ToString() const {
  std::string text = Cat(NameOf(dtype), " [");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    text += Cat(axis == 0 ? "" : ", ", shape[axis] == kFreeAxis ? "?" : Cat(shape[axis]));
  }
  return text + "]";
}

absl::StatusOr<Tensor> AllocateTensor(const TensorType& type) {
  try {
    return Tensor(type.dtype, type.shape);
  } catch (const Error& error) {
    return Fail(error.code(), error.what());
  }
}

}  // namespace tinyrt
