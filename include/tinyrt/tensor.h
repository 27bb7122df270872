// A dense, row-major array in host memory.
#ifndef TINYRT_TENSOR_H_
#define TINYRT_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "tinyrt/export.h"

namespace tinyrt {

// The numbers are ONNX's.
enum class DType : int32_t { kFloat32 = 1, kUint8 = 2, kInt64 = 7 };

template <typename T>
constexpr DType DTypeOf() {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, float>) {
    return DType::kFloat32;
  } else if constexpr (std::is_same_v<Plain, uint8_t>) {
    return DType::kUint8;
  } else {
    static_assert(std::is_same_v<Plain, int64_t>, "a tensor holds float, uint8_t or int64_t");
    return DType::kInt64;
  }
}

using Shape = std::vector<int64_t>;

// In the shape of a model's input: an axis that takes any size, such as the batch.
inline constexpr int64_t kFreeAxis = -1;

// A handle: copies share their elements. Clone() makes an independent tensor.
class TINYRT_API Tensor {
 public:
  // A tensor with no elements.
  Tensor() = default;

  // Owns its elements, which start as zeros.
  Tensor(DType dtype, Shape shape);

  // Borrows `data`, read-only. It must outlive the view and the view's copies.
  template <typename T>
  static Tensor View(const T* data, Shape shape) {
    return {DTypeOf<T>(), std::move(shape), data};
  }

  // Owns a copy of `values`, which must fill `shape` exactly.
  template <typename T = float>
  static Tensor Of(const std::vector<T>& values, Shape shape) {
    const Tensor view = View(values.data(), std::move(shape));
    view.CheckSize(values.size());
    return view.Clone();
  }

  Tensor Clone() const;

  // The same elements, shared, in another shape of the same size.
  Tensor Reshaped(Shape shape) const;

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  size_t size() const { return size_; }
  size_t bytes() const;

  const void* data() const { return data_; }
  void* mutable_data();  // Throws for a view.

  // These throw unless T is the tensor's element type.
  template <typename T>
  std::span<const T> values() const {
    CheckDType(DTypeOf<T>());
    return {static_cast<const T*>(data_), size_};
  }
  template <typename T>
  std::span<T> mutable_values() {
    CheckDType(DTypeOf<T>());
    return {static_cast<T*>(mutable_data()), size_};
  }

 private:
  Tensor(DType dtype, Shape shape, const void* borrowed);

  void CheckDType(DType asked) const;
  void CheckSize(size_t given) const;

  DType dtype_ = DType::kFloat32;
  Shape shape_ = {0};
  size_t size_ = 0;
  const void* data_ = nullptr;
  std::shared_ptr<void> owned_;  // Null in a view.
};

}  // namespace tinyrt

#endif  // TINYRT_TENSOR_H_
