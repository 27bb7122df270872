// The processes that a launcher such as mpirun has started for one job.
#ifndef TINYRT_RUNTIME_CLUSTER_H_
#define TINYRT_RUNTIME_CLUSTER_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "common/cluster.h"
#include "runtime/device.h"

namespace tinyrt {

// One rank's part of some items. The first ranks get one more, where they do not divide evenly.
struct Share {
  int64_t first;
  int64_t count;
};

// Every rank must make the same calls, in the same order. Ranks wait for each other in them.
class Cluster {
 public:
  using MpiLoader = absl::StatusOr<const plugin::MpiTable*> (*)();

  // Null if this process runs alone. It lasts as long as the process.
  static absl::StatusOr<const Cluster*> Join(MpiLoader load_mpi);

  const plugin::Ranks& ranks() const { return ranks_; }
  Share ShareOf(int64_t items) const;

  // Each gets the same bits.
  absl::Status Sum(std::span<float> values) const;
  absl::Status Broadcast(void* data, size_t bytes) const;  // From rank 0.
  // Rank 0's text, or its failure.
  absl::StatusOr<std::string> Broadcast(const absl::StatusOr<std::string>& own) const;
  // Each rank's text, in order.
  absl::StatusOr<std::vector<std::string>> Gather(const std::string& own) const;

  // Sums over the ranks through MPI, for a device that computes on host memory. For any other
  // device the reducer declines. Making one involves no other rank.
  Reducer ReducerFor(const DeviceEntry& entry) const;

 private:
  absl::StatusOr<std::string> Send(std::string text, int from) const;

  const plugin::MpiTable* mpi_ = nullptr;
  plugin::Ranks ranks_;
};

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_CLUSTER_H_
