// Reverse-mode differentiation, as nodes added to a graph whose types are all known.
#ifndef TINYRT_COMPILER_AUTODIFF_H_
#define TINYRT_COMPILER_AUTODIFF_H_

#include <cstddef>
#include <map>
#include <set>

#include "base/status.h"
#include "ops/emitter.h"
#include "runtime/graph.h"

namespace tinyrt {

// Adds the gradient of `result` with respect to each of `sources`, and returns them by source. A
// source that `result` does not depend on gets none. `seed` is the gradient of `result` itself.
absl::StatusOr<std::map<ValueId, ValueId>> AddGradients(Graph& graph, ValueId result, ValueId seed,
                                                        const ValueIds& sources);

// What an op's gradient rule works with. Only a node's first output carries a gradient.
class Backward : public Emitter {
 public:
  ValueId output(size_t i = 0) const { return node_.outputs[i]; }
  ValueId gradient() const { return gradients_.at(output()); }

  // Whether the node has this input, and a source feeds it.
  bool Needs(size_t i) const { return i < inputs().size() && active_.contains(input(i)); }
  // Adds to the gradient of an input, if that is needed, summing over the axes that were broadcast.
  void Give(size_t i, ValueId gradient);

 private:
  friend absl::StatusOr<std::map<ValueId, ValueId>> AddGradients(Graph&, ValueId, ValueId,
                                                                 const ValueIds&);
  explicit Backward(Graph& graph) : Emitter(graph, {}, 0) {}
  Node Part(const Op& op) override;

  std::set<ValueId> active_;
  std::map<ValueId, ValueId> gradients_;
};

}  // namespace tinyrt

#endif  // TINYRT_COMPILER_AUTODIFF_H_
