#include "backends/cpu/lower/ending.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/pointwise_ops.h"
#include "common/text.h"

namespace tinyrt::cpu {
namespace {

// The operand of a binary node that is not `y`, if it can be read by now.
const Value* OtherOperand(const Lowering& to, const Node* node, const Value& y) {
  if (node == nullptr || node->output().shape != y.shape) return nullptr;
  const Value* other = node->inputs[node->inputs[0] == &y ? 1 : 0];
  // The node may be updating a variable, which has to wait for its turn.
  const bool updates =
      node->output().is_output() && other->input_index >= 0 && other->shape == y.shape;
  return to.Has(*other) && !updates ? other : nullptr;
}

bool IsPerChannel(const Value* value, const Value& y) {
  return value != nullptr && value->size() == y.shape[1] &&
         InOrder(value->shape, y.shape.size(), Layout::kPlain)[1] == y.shape[1];
}

// A run of nodes that scale and shift each channel, as one scale and one shift.
class Folding {
 public:
  // Returns the node after `y` if it is one of those.
  const Node* Take(Lowering& to, const Value& y) {
    if (const Node* norm = y.OnlyConsumer("BatchNormalization");
        norm != nullptr && norm->inputs[0] == &y) {
      const auto operands = std::span(norm->inputs).subspan(1);
      if (!std::all_of(operands.begin(), operands.end(),
                       [&](const Value* value) { return to.Has(*value); }))
        return nullptr;
      Add(to, Kind::kNorm, operands, norm->As<attr::Norm>().epsilon);
      return norm;
    }
    for (const auto& [op, kind] :
         {std::pair("Add", Kind::kShift), std::pair("Mul", Kind::kScale)}) {
      const Value* other = OtherOperand(to, y.OnlyConsumer(op), y);
      if (!IsPerChannel(other, y)) continue;
      Add(to, kind, {&other, 1});
      return y.consumers[0];
    }
    return nullptr;
  }

  void Shift(Lowering& to, const Value* bias) { Add(to, Kind::kShift, {&bias, 1}); }
  bool empty() const { return terms_.empty(); }
  bool only_shifts() const { return terms_.size() == 1 && terms_[0].kind == Kind::kShift; }

  // The shifts, and unless only_shifts() then the scales.
  BufferId Finish(Lowering& to, int64_t channels) && {
    if (only_shifts()) return reads_[0].buffer;
    const auto fold = [channels, terms = terms_](const Frame& f) {
      for (int64_t c = 0; c < channels; ++c) {
        double scale = 1;
        double shift = 0;
        for (const auto& [kind, first, epsilon] : terms) {
          double factor = kind == Kind::kShift ? 1 : f.in(first)[c];
          if (kind == Kind::kShift) shift += f.in(first)[c];
          if (kind == Kind::kNorm) {
            factor /= std::sqrt(double{f.in(first + 3)[c]} + epsilon);
            shift -= f.in(first + 2)[c];
          }
          scale *= factor;
          shift = shift * factor + (kind == Kind::kNorm ? f.in(first + 1)[c] : 0);
        }
        f.out()[c] = static_cast<float>(shift);
        f.out()[channels + c] = static_cast<float>(scale);
      }
    };
    return to.Derive(recipe_, FloatBytes(2 * channels), {.reads = std::move(reads_), .run = fold});
  }

 private:
  enum class Kind { kShift, kScale, kNorm };
  struct Term {
    Kind kind;
    size_t first;  // Of its reads.
    float epsilon;
  };

  void Add(Lowering& to, Kind kind, std::span<const Value* const> operands, float epsilon = 0) {
    terms_.push_back({kind, reads_.size(), epsilon});
    for (const Value* operand : operands) reads_.push_back(Whole(to.Read(*operand)));
    recipe_ += Cat(" ", static_cast<int>(kind), " ", epsilon);
  }

  std::vector<Term> terms_;
  std::vector<Access> reads_;
  std::string recipe_ = "folded";
};

}  // namespace

Ending::Ending(Lowering& to, const Value& y, const Value* bias, bool relu) : y_(&y) {
  if (bias != nullptr) terms_ = to.Read(*bias);
  if (relu) binding_.floor = 0;
}

Ending Ending::Fuse(Lowering& to, const Node& node, const Value* bias) {
  Ending ending(to, node.output(), nullptr, false);
  const auto absorb = [&](const Node& next) {
    to.Fuse(next, node);
    ending.y_ = &next.output();
  };
  const int64_t channels = node.output().shape[1];
  Folding folding;
  if (bias != nullptr) folding.Shift(to, bias);
  while (const Node* next = folding.Take(to, ending.y())) absorb(*next);
  if (!folding.empty()) {
    ending.binding_.scale_offset = folding.only_shifts() ? 0 : channels;
    ending.terms_ = std::move(folding).Finish(to, channels);
  }

  const Node* sum = ending.y().OnlyConsumer("Add");
  if (const Value* other = OtherOperand(to, sum, ending.y());
      other != nullptr && other->shape == ending.y().shape) {
    ending.residual_ = to.Read(*other, Layout::kChannelsLast);
    absorb(*sum);
  }
  if (const Node* relu = ending.y().OnlyConsumer("Relu")) {
    ending.binding_.floor = 0;
    absorb(*relu);
  } else if (const Node* clamp = ending.y().OnlyConsumer("Clamp")) {
    const Activation bounds = *ActivationOf(clamp->op, clamp->attributes);
    ending.binding_.floor = bounds.alpha;
    ending.binding_.ceiling = bounds.beta;
    absorb(*clamp);
  }
  return ending;
}

Ending::Binding Ending::AttachReads(Step& step, bool by_rows) const {
  Binding binding = binding_;
  if (terms_) {
    binding.bias = step.reads.size();
    step.reads.push_back(Whole(*terms_));
  }
  if (residual_) {
    binding.residual = step.reads.size();
    step.reads.push_back(by_rows ? Rows(*residual_) : Whole(*residual_));
  }
  return binding;
}

Ending::Binding Ending::Attach(Lowering& to, Step& step) const {
  const BufferId result = to.Write(*y_, Layout::kChannelsLast);
  step.writes = {step.rows > 0 ? Rows(result) : Whole(result)};
  return AttachReads(step, step.rows > 0);
}

}  // namespace tinyrt::cpu
