#include "tinyrt/tensor.h"

#include <cstring>
#include <utility>

#include "runtime/host_memory.h"
#include "runtime/status.h"
#include "runtime/tensor_type.h"

namespace tinyrt {

Tensor::Tensor(DType dtype, Shape shape, const void* borrowed)
    : dtype_(dtype), shape_(std::move(shape)), data_(borrowed) {
  OrThrow(TensorType{dtype_, shape_}.Check());
  size_ = static_cast<size_t>(Product(shape_));
}

Tensor::Tensor(DType dtype, Shape shape) : Tensor(dtype, std::move(shape), nullptr) {
  owned_ = OrThrow(AllocateHostMemory(bytes()));
  std::memset(owned_.get(), 0, bytes());
  data_ = owned_.get();
}

Tensor Tensor::Clone() const {
  Tensor copy(dtype_, shape_);
  if (size_ > 0) std::memcpy(copy.mutable_data(), data_, bytes());
  return copy;
}

Tensor Tensor::Reshaped(Shape shape) const {
  Tensor other(dtype_, std::move(shape), data_);
  other.CheckSize(size_);
  other.owned_ = owned_;
  return other;
}

size_t Tensor::bytes() const { return size_ * SizeOf(dtype_); }

void* Tensor::mutable_data() {
  if (!owned_ && size_ > 0) OrThrow(Invalid("a view is read-only; Clone() it to change it"));
  return owned_.get();
}

void Tensor::CheckDType(DType asked) const {
  if (asked != dtype_) {
    OrThrow(Invalid("the tensor holds ", NameOf(dtype_), ", but was read as ", NameOf(asked)));
  }
}

void Tensor::CheckSize(size_t given) const {
  if (given != size_) {
    OrThrow(Invalid("the shape ", shape_, " takes ", size_, " values, but ", given, " were given"));
  }
}

}  // namespace tinyrt
