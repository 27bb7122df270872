// The pixels of a set's examples: the first so many in memory, and the others wherever they came
// from.
#ifndef TINYRT_DATA_STORE_H_
#define TINYRT_DATA_STORE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "base/status.h"
#include "tinyrt/data.h"

namespace tinyrt::data {

// Calls `work` for each of 0 to `count` - 1, on threads of its own: OpenMP's are busy training.
void ForEach(int64_t count, int threads, const std::function<void(int64_t)>& work);

struct Store {
  size_t example_bytes() const { return static_cast<size_t>(picture[0] * picture[1] * picture[2]); }

  // Fetches each example once, and keeps as many as fit into `bytes`. Returns those that failed.
  std::map<int64_t, absl::Status> Fill(uint64_t bytes, const LoadOptions& options);

  // Swaps the rows and the columns of each picture. They must be square, and of one channel.
  void Transpose();

  // The examples at `indices`, without their labels. It is in memory if they all are.
  Dataset Select(std::vector<int64_t> indices, int threads) const;

  Shape picture = {};  // [channels, height, width]
  int64_t count = 0;
  std::function<absl::Status(int64_t, uint8_t*)> fetch = {};  // Any thread may call it.
  Tensor kept = {};
};

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_STORE_H_
