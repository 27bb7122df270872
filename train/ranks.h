// What a trainer does about the other ranks of its job. Without a cluster, it has all of each batch
// and waits for nobody.
#ifndef TINYRT_TRAIN_RANKS_H_
#define TINYRT_TRAIN_RANKS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/cluster.h"
#include "runtime/graph.h"
#include "tinyrt/dataset.h"

namespace tinyrt {

// Of a batch of `rows`.
inline Share ShareOf(const Cluster* cluster, int64_t rows) {
  return cluster != nullptr ? cluster->ShareOf(rows) : Share{0, rows};
}

// This rank's part of each batch of `order`, one after another. A rank that gets nothing of a batch
// has to join in its step all the same, so it takes an example, which it must give no weight.
std::vector<int64_t> OwnExamples(const Cluster* cluster, std::span<const int64_t> order,
                                 int64_t batch_size);

// Where this rank's `own` rows lie among those of all, and how many those are.
absl::StatusOr<std::pair<Share, int64_t>> PlaceRows(const Cluster* cluster, int64_t own);

absl::StatusOr<bool> OnAnyRank(const Cluster* cluster, bool own);

// Refuses, on every rank, unless all have the same text. `what` names it.
absl::Status CheckSame(const Cluster* cluster, const std::string& what, const std::string& own);

// Its size and shape, and a hash of its labels.
std::string Fingerprint(const Dataset& data);

// Gives every rank the weights of rank 0.
absl::Status ShareWeights(const Cluster* cluster, const Graph& graph);

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_RANKS_H_
