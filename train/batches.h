// Checks a Dataset, and takes it in batches.
#ifndef TINYRT_TRAIN_BATCHES_H_
#define TINYRT_TRAIN_BATCHES_H_

#include <cstddef>
#include <cstdint>
#include <future>
#include <span>

#include "base/status.h"
#include "tinyrt/dataset.h"

namespace tinyrt {

bool IsPixelType(DType dtype);

// Its types and shapes.
absl::Status CheckDataset(const Dataset& data);

// Refuses labels that are not from 0 to `classes` - 1, naming the first.
absl::Status CheckLabels(const Tensor& labels, int64_t classes);

// The images of `order`, a batch at a time. Those of a set that is not in memory are read while the
// caller works on the batch before. `data` and `order` must outlive it.
class Batches {
 public:
  Batches(const Dataset& data, std::span<const int64_t> order, size_t batch_size);

  Tensor Next();
  // Until the next batch has been read. No read is then under way before Next() is called.
  void Wait() const;

 private:
  void Request();

  const Dataset& data_;
  std::span<const int64_t> rest_;
  size_t batch_size_;
  std::future<Tensor> next_;
};

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_BATCHES_H_
