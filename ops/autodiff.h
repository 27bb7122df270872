// Reverse-mode differentiation, as nodes added to a graph whose types are all known.
#ifndef TINYRT_OPS_AUTODIFF_H_
#define TINYRT_OPS_AUTODIFF_H_

#include <cstddef>
#include <map>
#include <set>
#include <string_view>

#include "runtime/graph.h"
#include "runtime/status.h"

namespace tinyrt {

// Adds the gradient of `result` with respect to each of `sources`, and returns them by source. A
// source that `result` does not depend on gets none. `seed` is the gradient of `result` itself.
absl::StatusOr<std::map<ValueId, ValueId>> AddGradients(Graph& graph, ValueId result, ValueId seed,
                                                        const ValueIds& sources);

// What an op's gradient rule works with. Only a node's first output carries a gradient. The first
// error is kept and ends the differentiation, so a rule checks nothing.
class Backward {
 public:
  const Attributes& attributes() const { return node_.attributes; }
  size_t input_count() const { return node_.inputs.size(); }
  ValueId input(size_t i) const { return node_.inputs[i]; }
  ValueId output(size_t i = 0) const { return node_.outputs[i]; }
  ValueId gradient() const { return gradients_.at(output()); }
  Shape shape(ValueId value) const { return graph_.value(value).type->shape; }

  // Whether the node has this input, and a source feeds it.
  bool Needs(size_t i) const { return i < input_count() && active_.contains(input(i)); }
  // Adds to the gradient of an input, if that is needed.
  void Give(size_t i, ValueId gradient);

  ValueIds EmitAll(std::string_view op, const ValueIds& inputs, Attributes attributes = {});
  ValueId Emit(std::string_view op, const ValueIds& inputs, Attributes attributes = {});

  // These emit nothing when they would change nothing.
  ValueId Scale(ValueId value, float factor);
  ValueId Reshape(ValueId value, const Shape& shape);
  ValueId SumTo(ValueId value, const Shape& shape);  // Undoes broadcasting.

 private:
  friend absl::StatusOr<std::map<ValueId, ValueId>> AddGradients(Graph&, ValueId, ValueId,
                                                                 const ValueIds&);
  explicit Backward(Graph& graph) : graph_(graph) {}

  Graph& graph_;
  Node node_;  // A copy, since the graph grows.
  std::set<ValueId> active_;
  std::map<ValueId, ValueId> gradients_;
  absl::Status status_;
};

}  // namespace tinyrt

#endif  // TINYRT_OPS_AUTODIFF_H_
