#include "runtime/graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "runtime/signature.h"

namespace tinyrt {
namespace {

std::string Claim(std::set<std::string>& taken, const std::string& wanted) {
  std::string name = wanted;
  // Starting from the count keeps many claims on one name linear.
  for (size_t suffix = taken.size(); !taken.insert(name).second; ++suffix) {
    name = Cat(wanted, "_", suffix);
  }
  return name;
}

bool Fits(const TensorType& given, const TensorType& declared) {
  return given.dtype == declared.dtype &&
         absl::c_equal(given.shape, declared.shape, [](int64_t size, int64_t wanted) {
           return wanted == kFreeAxis || size == wanted;
         });
}

}  // namespace

ValueId Graph::AddValue(GraphValue value) {
  value.name = Claim(value_names_, value.name);
  values_.push_back(std::move(value));
  return static_cast<ValueId>(values_.size() - 1);
}

absl::StatusOr<ValueId> Graph::AddInput(const std::string& name, const TensorType& declared,
                                        const std::optional<Shape>& example) {
  TensorType smallest = declared;
  absl::c_replace(smallest.shape, kFreeAxis, int64_t{1});
  RETURN_IF_ERROR(About(Cat("input ", Quote(name)), smallest.Check()));
  GraphValue value{name, GraphValue::Kind::kInput};
  if (example || smallest == declared) {
    value.type = {declared.dtype, example.value_or(declared.shape)};
  }
  inputs_.push_back({AddValue(std::move(value)), declared});
  return inputs_.back().value;
}

ValueId Graph::AddConstant(const std::string& name, Tensor value) {
  auto storage = std::make_shared<Variable>(std::move(value));
  return AddValue({name, GraphValue::Kind::kConstant, storage->type(), storage});
}

ValueId Graph::AddVariable(const std::string& name, std::shared_ptr<Variable> variable) {
  return AddValue({name, GraphValue::Kind::kVariable, variable->type(), std::move(variable)});
}

absl::StatusOr<std::vector<std::optional<TensorType>>> Graph::InferTypes(const Node& node) const {
  RETURN_IF_ERROR(CheckArity(*node.op, node.inputs.size()));
  RETURN_IF_ERROR(CheckAttributes(*node.op, node.attributes));
  std::vector<Operand> operands;
  for (const ValueId id : node.inputs) {
    const GraphValue& input = value(id);
    if (overwritten_.contains(id)) {
      return Invalid("it reads ", Quote(input.name), " after that is overwritten");
    }
    if (!input.type) return std::vector<std::optional<TensorType>>(1);
    const bool fixed = input.kind == GraphValue::Kind::kConstant;
    operands.push_back({*input.type, input.name, fixed ? &input.storage->host() : nullptr});
  }
  RETURN_IF_ERROR(CheckElementTypes(*node.op, operands));
  ASSIGN_OR_RETURN(const std::vector<TensorType> types, node.op->infer(node.attributes, operands));
  for (const TensorType& type : types) RETURN_IF_ERROR(type.Check());
  return std::vector<std::optional<TensorType>>(types.begin(), types.end());
}

absl::StatusOr<ValueIds> Graph::AddNode(const std::string& name, const Op& op, ValueIds inputs,
                                        Attributes attributes, const std::string& output_name) {
  Node node{name, &op, std::move(attributes), std::move(inputs), {}};
  ASSIGN_OR_RETURN(const auto types, About(node.Title(), InferTypes(node)));
  node.name = Claim(node_names_, name);
  const std::string& stem = output_name.empty() ? node.name : output_name;
  for (size_t i = 0; i < types.size(); ++i) {
    node.outputs.push_back(
        AddValue({i == 0 ? stem : Cat(stem, ":", i), GraphValue::Kind::kResult, types[i]}));
  }
  return nodes_.emplace_back(std::move(node)).outputs;
}

absl::Status Graph::AddUpdate(ValueId variable, ValueId result) {
  const auto last_reader = std::find_if(nodes_.rbegin(), nodes_.rend(), [&](const Node& node) {
    return absl::c_linear_search(node.inputs, variable);
  });
  const GraphValue& old = value(variable);
  if (old.kind != GraphValue::Kind::kVariable || old.type != value(result).type ||
      last_reader == nodes_.rend() || !absl::c_linear_search(last_reader->outputs, result) ||
      !overwritten_.insert(variable).second) {
    return Invalid(Quote(value(result).name), " cannot overwrite ", Quote(old.name),
                   ": that must be a variable of the same type, last read by the same node");
  }
  values_[static_cast<size_t>(result)].storage = old.storage;
  return absl::OkStatus();
}

absl::Status Graph::CheckFeeds(const Graph& other, const ValueIds& inputs) const {
  if (inputs.size() != other.inputs_.size()) {
    return Invalid("the model takes ", other.inputs_.size(), " input(s), but got ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [id, declared] = other.inputs_[i];
    const std::optional<TensorType>& given = value(inputs[i]).type;
    if (given && !Fits(*given, declared)) {
      return Invalid("the model's input ", Quote(other.value(id).name), " takes ",
                     declared.ToString(), ", but got ", given->ToString());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ValueIds> Graph::Inline(const Graph& other, const ValueIds& inputs,
                                       const Rewrite& rewrite) {
  RETURN_IF_ERROR(CheckFeeds(other, inputs));
  std::map<ValueId, ValueId> ours;
  for (size_t i = 0; i < inputs.size(); ++i) ours[other.inputs_[i].value] = inputs[i];
  const auto translate = [&](ValueIds ids) {
    for (ValueId& id : ids) {
      // Constants and variables come along when first used.
      if (!ours.contains(id)) ours[id] = AddValue(other.value(id));
      id = ours[id];
    }
    return ids;
  };
  for (const Node* node : other.LiveNodes()) {
    const ValueIds operands = translate(node->inputs);
    ASSIGN_OR_RETURN(const ValueIds results,
                     rewrite ? rewrite(*this, *node, operands)
                             : AddNode(node->name, *node->op, operands, node->attributes,
                                       other.value(node->outputs[0]).name));
    for (size_t i = 0; i < node->outputs.size(); ++i) ours[node->outputs[i]] = results[i];
  }
  return translate(other.outputs_);
}

std::vector<const Node*> Graph::LiveNodes() const {
  std::set<ValueId> needed(outputs_.begin(), outputs_.end());
  std::vector<const Node*> live;
  for (size_t i = nodes_.size(); i-- > 0;) {
    const Node* node = &nodes_[i];
    if (absl::c_any_of(node->outputs,
                       [&](ValueId id) { return needed.contains(id) || value(id).storage; })) {
      needed.insert(node->inputs.begin(), node->inputs.end());
      live.push_back(node);
    }
  }
  absl::c_reverse(live);
  return live;
}

absl::StatusOr<Graph> Graph::Fork() const {
  Graph fork = *this;
  for (GraphValue& value : fork.values_) {
    if (value.kind != GraphValue::Kind::kVariable) continue;
    ASSIGN_OR_RETURN(Tensor current, value.storage->Read());
    value.storage = std::make_shared<Variable>(std::move(current));
  }
  return fork;
}

absl::StatusOr<Graph> FixShapes(const Graph& graph, std::span<const TensorType> types) {
  Graph fixed;
  ValueIds inputs;
  for (size_t i = 0; i < types.size(); ++i) {
    const bool named = i < graph.inputs().size();  // Inline() refuses a wrong count.
    ASSIGN_OR_RETURN(
        inputs.emplace_back(),
        fixed.AddInput(named ? graph.value(graph.inputs()[i].value).name : "", types[i]));
  }
  ASSIGN_OR_RETURN(const ValueIds outputs, fixed.Inline(graph, inputs));
  for (const ValueId output : outputs) fixed.AddOutput(output);
  return fixed;
}

}  // namespace tinyrt
