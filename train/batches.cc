#include "train/batches.h"

#include <algorithm>

#include "runtime/tensor_type.h"

namespace tinyrt {

bool IsPixelType(DType dtype) { return dtype == DType::kUint8 || dtype == DType::kFloat32; }

absl::Status CheckDataset(const Dataset& data) {
  const TensorType images = TensorType::Of(data.images);
  if (!IsPixelType(images.dtype) || images.shape.size() != 4 || Product(images.shape, 1) == 0 ||
      (data.read ? data.size() : images.shape[0]) == 0) {
    return Invalid(
        "a data set's images are uint8 or float32 [examples, channels, height, width], and not "
        "empty, but "
        "these are ",
        images.ToString());
  }
  if (data.labels.shape() != Shape{data.read ? data.size() : images.shape[0]}) {
    return Invalid("there are ", images.shape[0], " images, but the labels have shape ",
                   data.labels.shape());
  }
  return absl::OkStatus();
}

absl::Status CheckLabels(const Tensor& labels, int64_t classes) {
  if (labels.dtype() != DType::kInt64) {
    return Invalid("labels must be int64, but are ", NameOf(labels.dtype()));
  }
  const std::span<const int64_t> values = labels.values<int64_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0 || values[i] >= classes) {
      return Invalid("the label of example ", i, " is ", values[i],
                     ", which is out of range: the model's classes are 0 to ", classes - 1);
    }
  }
  return absl::OkStatus();
}

Shape Dataset::picture_shape() const {
  OrThrow(CheckDataset(*this));
  return {images.shape().begin() + 1, images.shape().end()};
}

Tensor Dataset::Gather(std::span<const int64_t> indices) const {
  TensorType type = {images.dtype(), picture_shape()};
  const auto each = static_cast<int64_t>(type.bytes());
  type.shape.insert(type.shape.begin(), std::ssize(indices));
  for (const int64_t index : indices) {
    if (index < 0 || index >= size())
      OrThrow(Invalid("there is no example ", index, " among ", size()));
  }
  Tensor batch = read ? read(indices) : Tensor(type.dtype, type.shape);
  if (!type.Matches(batch)) {
    OrThrow(Invalid("the data set's read() must give ", type.ToString(), ", but gave ",
                    TensorType::Of(batch).ToString()));
  }
  if (read) return batch.Clone();  // read() may use the same buffer for its next batch.
  auto* target = static_cast<uint8_t*>(batch.mutable_data());
  for (const int64_t index : indices)
    target = std::copy_n(static_cast<const uint8_t*>(images.data()) + index * each, each, target);
  return batch;
}

Batches::Batches(const Dataset& data, std::span<const int64_t> order, size_t batch_size)
    : data_(data), rest_(order), batch_size_(batch_size) {
  Request();
}

Tensor Batches::Next() {
  Tensor batch = next_.get();
  Request();
  return batch;
}

void Batches::Wait() const {
  if (next_.valid()) next_.wait();
}

void Batches::Request() {
  const std::span<const int64_t> indices = rest_.first(std::min(batch_size_, rest_.size()));
  if (indices.empty()) return;
  rest_ = rest_.subspan(indices.size());
  // Given both launch policies, std::async reads on this thread if it cannot start another.
  next_ =
      std::async(data_.read ? std::launch::async | std::launch::deferred : std::launch::deferred,
                 [&data = data_, indices] { return data.Gather(indices); });
}

}  // namespace tinyrt
