// Chains of elementwise ops, and changes of shape.
#include <algorithm>
#include <optional>
#include <vector>

#include "backends/cuda/lower/launches.h"
#include "backends/cuda/lower/lower.h"
#include "common/pointwise_ops.h"

namespace tinyrt::cuda {
namespace {

// Nodes that one launch of the Map kernel runs, each on the output of the one before.
class Chain {
 public:
  Chain(Lowering& to, const Node& first) : to_(to), x_(first.inputs[0]), y_(x_) {
    Append(first);
    while (!y_->is_output() && y_->consumers.size() == 1) {
      const Node& next = *y_->consumers[0];
      if (next.output().shape != y_->shape || !to.CanFuse(next, *y_) || !Append(next)) break;
      to.Fuse(next);
    }
  }

  void Launch() const {
    const size_t rank = y_->shape.size();
    std::vector<const Value*> inputs = {x_};
    for (const auto& [link, operand] : links_) {
      if (operand != nullptr) inputs.push_back(operand);
    }
    // The result takes after its images: channels-last if any is, and 16 bits wide if any is.
    Format format;
    for (const Value* input : inputs) {
      if (input->shape.size() != rank) continue;
      format.layout = std::max(format.layout, to_.LayoutOf(*input));
      format.element =
          std::max(format.element, Lowering::ElementFor(*y_, to_.FormatOf(*input).element));
    }
    const auto follows = [&](const Value* input) {
      return LayoutWithin(*input, rank, format.layout).has_value();
    };
    if (!std::ranges::all_of(inputs, follows)) format.layout = kPlain;

    const auto view = [&](const Value* value) -> View {
      if (value == nullptr) return {};
      return {to_.ReadIn(*value, LayoutWithin(*value, rank, format.layout).value_or(kPlain)),
              BroadcastStrides(value->shape, y_->shape, format.layout)};
    };
    Mapping mapping = {.sizes = InOrder(y_->shape, rank, format.layout), .y = {}, .x = view(x_)};
    for (const auto& [link, operand] : links_) mapping.links.emplace_back(link, view(operand));
    mapping.y = {to_.Write(*y_, format)};
    AddMap(to_, mapping);
  }

 private:
  // False if the node is not elementwise, or if there is no room for it.
  bool Append(const Node& node) {
    Link link;
    const Value* operand = nullptr;
    if (const std::optional<Activation> activation = ActivationOf(node.op, node.attributes)) {
      link.activation = *activation;
    } else if (const std::optional<Operation> operation = OperationOf(node.op)) {
      link = {.op = *operation, .swapped = node.inputs[0] != y_};
      operand = node.inputs[link.swapped ? 0 : 1];
    } else if (node.op == "ActivationGrad" && node.inputs[0] == y_) {
      link = {.slope = true,
              .activation = ActivationOf(node.As<attr::ActivationGrad>().of, node.attributes)
                                .value_or(Activation())};
      operand = node.inputs[1];
    } else if (node.op != "Expand") {
      return false;
    }
    // An activation shares the link of the arithmetic before it.
    if (operand == nullptr && !links_.empty() &&
        links_.back().first.activation.function == Function::kNone) {
      links_.back().first.activation = link.activation;
    } else if (std::ssize(links_) < MapArgs::kMaxLinks) {
      links_.emplace_back(link, operand);
    } else {
      return false;
    }
    y_ = &node.output();
    return true;
  }

  Lowering& to_;
  const Value* x_;
  const Value* y_;
  std::vector<std::pair<Link, const Value*>> links_;
};

}  // namespace

const Node* FollowingActivation(const Value& value) {
  if (value.is_output() || value.consumers.size() != 1) return nullptr;
  const Node* next = value.consumers[0];
  return ActivationOf(next->op, next->attributes) ? next : nullptr;
}

void LowerElementwise(Lowering& to, const Node& node) { Chain(to, node).Launch(); }

void LowerReshape(Lowering& to, const Node& node) {
  if (TryLowerGradient(to, node)) return;
  const Value& x = node.input(0);
  const Value& y = node.output();
  const Layout layout = KeepsChannels(x, y) ? to.LayoutOf(x) : kPlain;
  // Where the layout has to change anyway, the same launch widens what is no longer an image.
  const Element element = to.FormatOf(x).element;
  to.Alias(y, layout, to.Read(x, {layout, Lowering::ElementFor(y, element)}));
}

void LowerTranspose(Lowering& to, const Node& node) {
  const Layout layout = to.LayoutOf(node.input(0));
  const Buffer x = to.ReadIn(node.input(0), layout);
  const Value& y = node.output();
  if (const std::optional<Layout> same = TransposedInPlace(node, layout)) {
    to.Alias(y, *same, x);
    return;
  }
  AddMap(to, {.sizes = y.shape,
              .y = {to.Write(y, {kPlain, Lowering::ElementFor(y, x.element)})},
              .x = {x, TransposedStrides(node, layout)}});
}

}  // namespace tinyrt::cuda
