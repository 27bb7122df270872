// The pixels of a data set's examples. As many as fit are kept in memory, and the rest are read
// from their source on demand.
#ifndef TINYRT_DATA_STORE_H_
#define TINYRT_DATA_STORE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "base/status.h"
#include "tinyrt/data.h"

namespace tinyrt::data {

// Calls `work` for each index from 0 to `count` - 1, in parallel. It starts its own threads, since
// OpenMP's are busy training.
void ForEach(int64_t count, int threads, const std::function<void(int64_t)>& work);

struct Store {
  size_t example_bytes() const { return static_cast<size_t>(picture[0] * picture[1] * picture[2]); }

  // Fetches each example once, and keeps as many as fit into `bytes`. Returns the error of each
  // example that failed, by its index.
  std::map<int64_t, absl::Status> Fill(uint64_t bytes, const LoadOptions& options);

  // Swaps the rows and the columns of each picture. The pictures must be square, with one channel.
  void Transpose();

  // A Dataset of the examples at `indices`, without labels. It is streamed unless the whole store
  // is in memory.
  Dataset Select(std::vector<int64_t> indices, int threads) const;

  Shape picture = {};  // [channels, height, width]
  int64_t count = 0;
  std::function<absl::Status(int64_t, uint8_t*)> fetch = {};  // Any thread may call it.
  Tensor kept = {};
};

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_STORE_H_
