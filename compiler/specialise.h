// Makes typed graphs from source graphs: applies the shape rules, expands composite ops into the
// few that backends see, and folds what is constant, which takes care of shape arithmetic.
#ifndef TINYRT_COMPILER_SPECIALISE_H_
#define TINYRT_COMPILER_SPECIALISE_H_

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "absl/container/btree_map.h"
#include "base/status.h"
#include "ops/add_op.h"
#include "runtime/graph.h"

namespace tinyrt {

// Copies nodes of one graph into another, along with the constants and variables that they use.
class Inliner {
 public:
  Inliner(Graph& target, const Graph& source) : target_(target), source_(source) {}

  // Maps the source's value `theirs` to the target's value `ours`.
  void Bind(ValueId theirs, ValueId ours) { ours_[theirs] = ours; }
  void Bind(const ValueIds& theirs, const ValueIds& ours);
  ValueIds Translate(ValueIds theirs);

  absl::Status Specialise(const Node& node);  // Expands and folds it into a typed graph.
  absl::Status Record(const Node& node);      // Copies it unchanged into a source graph.

 private:
  Graph& target_;
  const Graph& source_;
  absl::btree_map<ValueId, ValueId> ours_;
};

// A hook that adds a replacement for a node of the source, given the node's inputs in the target
// graph, and returns the replacement's outputs. If it returns none, the node is specialised as
// usual.
using Rewrite = std::function<absl::StatusOr<ValueIds>(const Node& node, const ValueIds& inputs)>;

// Specialises all of `source` into `graph`, fed by `inputs`, and returns its outputs.
absl::StatusOr<ValueIds> Inline(Graph& graph, const Graph& source, const ValueIds& inputs,
                                const Rewrite& rewrite = {});

// The typed graph of `source` for inputs of `types`.
absl::StatusOr<Graph> FixShapes(const Graph& source, std::span<const TensorType> types);

// A fixed type that matches `declared`: a free first axis becomes `batch`, and any other free axis
// becomes `side`, which defaults to an ordinary image's size.
TensorType ExampleOf(const TensorType& declared, int64_t batch = 1, int64_t side = 256);

}  // namespace tinyrt

#endif  // TINYRT_COMPILER_SPECIALISE_H_
