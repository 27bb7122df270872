#include "backends/cpu/lower/epilogue.h"

#include <string>
#include <utility>
#include <vector>

#include "common/epilogue.h"
#include "common/text.h"

namespace tinyrt::cpu {
namespace {

using plugin::ChannelOp;
using Kind = ChannelOp::Kind;

// Folds `ops` into one shift and one scale for each channel, in a buffer with the shifts first.
BufferId Fold(Lowering& to, const std::vector<ChannelOp>& ops, int64_t channels) {
  Step step;
  std::vector<std::pair<Kind, float>> kinds;
  std::string recipe = "folded";
  for (const auto& [kind, operands, epsilon] : ops) {
    for (const Value* operand : operands) step.reads.push_back(Whole(to.Read(*operand)));
    kinds.emplace_back(kind, epsilon);
    recipe += Cat(" ", static_cast<int>(kind), " ", epsilon);
  }
  step.run = [channels, kinds](const Frame& f) {
    for (int64_t c = 0; c < channels; ++c) {
      double scale = 1;
      double shift = 0;
      size_t next = 0;
      const auto operand = [&]() -> double { return f.in(next++)[c]; };
      for (const auto& [kind, epsilon] : kinds) {
        double factor = kind == Kind::kShift ? 1 : operand();
        const double bias = kind == Kind::kScale ? 0 : operand();
        if (kind == Kind::kBatchNorm) {
          shift -= operand();
          factor /= std::sqrt(operand() + epsilon);
        }
        scale *= factor;
        shift = shift * factor + bias;
      }
      f.out()[c] = static_cast<float>(shift);
      f.out()[channels + c] = static_cast<float>(scale);
    }
  };
  return to.Derive(recipe, FloatBytes(2 * channels), std::move(step));
}

}  // namespace

FusedEpilogue::FusedEpilogue(Lowering& to, const Value& y, const Value* bias, bool relu) : y_(&y) {
  if (bias != nullptr) terms_ = to.Read(*bias);
  if (relu) reads_.floor = 0;
}

FusedEpilogue FusedEpilogue::After(Lowering& to, const Node& layer, const Value* bias) {
  const auto takes = [&](plugin::Epilogue::Part part, const Node& next, const Value& x) {
    if (part == plugin::Epilogue::Part::kActivation) return next.op == "Relu" || next.op == "Clamp";
    const auto ready = [&](const Value* input) { return input == &x || to.Has(*input); };
    return std::ranges::all_of(next.inputs, ready) && !next.MayUpdateVariable();
  };
  auto [y, nodes, ops, residual, activation] = FindEpilogue(layer.output(), takes);
  for (const Node* node : nodes) to.Fuse(*node, layer);

  if (bias != nullptr) ops.insert(ops.begin(), {Kind::kShift, {bias}});
  const bool only_bias = ops.size() == 1 && ops[0].kind == Kind::kShift;
  FusedEpilogue fused(to, *y, only_bias ? ops[0].operands[0] : nullptr,
                      activation.function == Function::kRelu);
  if (!ops.empty() && !only_bias) {
    fused.reads_.scale_offset = y->shape[1];
    fused.terms_ = Fold(to, ops, y->shape[1]);
  }
  if (residual != nullptr) fused.residual_ = to.Read(*residual, Layout::kChannelsLast);
  if (activation.function == Function::kClamp) {
    fused.reads_.floor = activation.alpha;
    fused.reads_.ceiling = activation.beta;
  }
  return fused;
}

EpilogueReads FusedEpilogue::AttachReads(Step& step, bool by_rows) const {
  EpilogueReads reads = reads_;
  if (terms_) {
    reads.bias = step.reads.size();
    step.reads.push_back(Whole(*terms_));
  }
  if (residual_) {
    reads.residual = step.reads.size();
    step.reads.push_back(by_rows ? Rows(*residual_) : Whole(*residual_));
  }
  return reads;
}

EpilogueReads FusedEpilogue::Attach(Lowering& to, Step& step) const {
  const BufferId result = to.Write(*y_, Layout::kChannelsLast);
  step.writes = {step.rows > 0 ? Rows(result) : Whole(result)};
  return AttachReads(step, step.rows > 0);
}

}  // namespace tinyrt::cpu
