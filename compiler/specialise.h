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

  // Has `ours`, of the target, stand for `theirs`, of the source.
  void Bind(ValueId theirs, ValueId ours) { ours_[theirs] = ours; }
  void Bind(const ValueIds& theirs, const ValueIds& ours);
  ValueIds Translate(ValueIds theirs);

  absl::Status Specialise(const Node& node);  // Into a typed graph.
  absl::Status Record(const Node& node);      // Into a source graph, as it is.

 private:
  Graph& target_;
  const Graph& source_;
  absl::btree_map<ValueId, ValueId> ours_;
};

// Adds what stands for a node of the source, given its inputs. Returning no values leaves it as it
// is.
using Rewrite = std::function<absl::StatusOr<ValueIds>(const Node& node, const ValueIds& inputs)>;

// Specialises all of `source` into `graph`, fed by `inputs`, and returns its outputs.
absl::StatusOr<ValueIds> Inline(Graph& graph, const Graph& source, const ValueIds& inputs,
                                const Rewrite& rewrite = {});

// The typed graph of `source` for inputs of `types`.
absl::StatusOr<Graph> FixShapes(const Graph& source, std::span<const TensorType> types);

// A type that `declared` admits: with this batch, and an ordinary image's size on other free axes.
TensorType ExampleOf(const TensorType& declared, int64_t batch = 1, int64_t side = 256);

}  // namespace tinyrt

#endif  // TINYRT_COMPILER_SPECIALISE_H_
