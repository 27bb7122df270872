// The graph: nodes in an order in which they can run, over values that are each written once.
#ifndef TINYRT_RUNTIME_GRAPH_H_
#define TINYRT_RUNTIME_GRAPH_H_

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "plugin/attributes.h"
#include "runtime/op.h"
#include "runtime/status.h"
#include "runtime/tensor_type.h"
#include "runtime/variable.h"

namespace tinyrt {

using ValueId = int;
using ValueIds = std::vector<ValueId>;

struct GraphValue {
  enum class Kind { kInput, kConstant, kVariable, kResult };

  std::string name;
  Kind kind = Kind::kResult;
  // Unknown for whatever depends on a free axis.
  std::optional<TensorType> type = {};
  // Holds a constant or a variable. On a result, it is the variable that the result overwrites.
  std::shared_ptr<Variable> storage = {};
};

struct GraphInput {
  ValueId value;
  TensorType declared;  // May have free axes.
};

struct Node {
  std::string name;
  const Op* op = nullptr;
  Attributes attributes;
  ValueIds inputs;
  ValueIds outputs;

  // "conv2 (Conv)"
  std::string Title() const { return Cat(name, " (", op->name, ")"); }
};

// A graph only grows, and transformations make new graphs. Copies share their variables. Names are
// unique: one that is taken gets a suffix.
class Graph {
 public:
  // With an `example`, the values downstream are typed as if the input had that shape.
  absl::StatusOr<ValueId> AddInput(const std::string& name, const TensorType& declared,
                                   const std::optional<Shape>& example = std::nullopt);
  ValueId AddConstant(const std::string& name, Tensor value);
  ValueId AddVariable(const std::string& name, std::shared_ptr<Variable> variable);

  // Checks the node against its op, and applies the shape rule if the inputs' types are known. The
  // first output takes the node's name unless `output_name` gives it another.
  absl::StatusOr<ValueIds> AddNode(const std::string& name, const Op& op, ValueIds inputs,
                                   Attributes attributes = {}, const std::string& output_name = {});

  // Has `result` overwrite `variable` in place. The result's node must read the variable, and no
  // later node may.
  absl::Status AddUpdate(ValueId variable, ValueId result);

  void AddOutput(ValueId value) { outputs_.push_back(value); }

  // Adds what stands for `node` of another graph, given this graph's values for its inputs.
  using Rewrite =
      std::function<absl::StatusOr<ValueIds>(Graph&, const Node& node, const ValueIds& inputs)>;

  // Adds the nodes of `other`, fed by `inputs`, and returns its outputs. Each node goes through
  // `rewrite` if there is one. This is how free axes get fixed: the shape rules run again.
  absl::StatusOr<ValueIds> Inline(const Graph& other, const ValueIds& inputs,
                                  const Rewrite& rewrite = {});

  // The nodes that the outputs and the updates depend on, in order.
  std::vector<const Node*> LiveNodes() const;

  // The same graph with variables of its own, which start from this one's current values.
  absl::StatusOr<Graph> Fork() const;

  bool HasName(const std::string& name) const {
    return value_names_.contains(name) || node_names_.contains(name);
  }
  const GraphValue& value(ValueId id) const { return values_[static_cast<size_t>(id)]; }
  const std::vector<GraphValue>& values() const { return values_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<GraphInput>& inputs() const { return inputs_; }
  const ValueIds& outputs() const { return outputs_; }

 private:
  ValueId AddValue(GraphValue value);
  absl::StatusOr<std::vector<std::optional<TensorType>>> InferTypes(const Node& node) const;
  absl::Status CheckFeeds(const Graph& other, const ValueIds& inputs) const;

  std::vector<GraphValue> values_;
  std::vector<Node> nodes_;
  std::vector<GraphInput> inputs_;
  ValueIds outputs_;
  std::set<std::string> value_names_;
  std::set<std::string> node_names_;
  std::set<ValueId> overwritten_;
};

// `graph` with its inputs fixed to `types`, and so with every type known.
absl::StatusOr<Graph> FixShapes(const Graph& graph, std::span<const TensorType> types);

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_GRAPH_H_
