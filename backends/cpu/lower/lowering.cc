#include "backends/cpu/lower/lowering.h"

#include <cstring>

#include "backends/cpu/kernels/image.h"

namespace tinyrt::cpu {

Layout Lowering::LayoutOf(const Value& value) const {
  return buffers_.contains({&value, Layout::kChannelsLast}) ? Layout::kChannelsLast
                                                            : Layout::kPlain;
}

BufferId Lowering::NewBuffer(size_t bytes) {
  list_.buffers.push_back({bytes});
  return list_.buffers.size() - 1;
}

BufferId Lowering::NewDerived(BufferId source, size_t bytes) {
  const BufferId id = NewBuffer(bytes);
  if (list_.buffers[source].kind == Buffer::Kind::kInput) {
    list_.buffers[id].kind = Buffer::Kind::kCache;
  }
  return id;
}

BufferId Lowering::OutputBuffer(const Value& value) {
  Buffer buffer{value.bytes(), Buffer::Kind::kOutput, static_cast<size_t>(value.output_index)};
  for (const Value* input : value.producer->inputs) {
    if (input->input_index >= 0 && input->shape == value.shape) {
      buffer.may_overwrite.push_back(Read(*input));
    }
  }
  list_.buffers.push_back(std::move(buffer));
  return list_.buffers.size() - 1;
}

void Lowering::Reorder(const Value& value, BufferId source, Layout from, BufferId target) {
  const int64_t rows = from == Layout::kPlain ? value.shape[1] : value.size(2);
  const int64_t size = value.size(1);
  Add({.rows = value.shape[0],
       .reads = {Rows(source)},
       .writes = {Rows(target)},
       .run = [=, transpose = Images().transpose](const Frame& f) {
         for (int64_t at = 0; at < f.rows * size; at += size) {
           transpose(f.in(0) + at, rows, size / rows, f.out() + at);
         }
       }});
}

BufferId Lowering::Read(const Value& value, Layout layout) {
  const Key key = KeyOf(value, layout);
  if (const auto found = buffers_.find(key); found != buffers_.end()) return found->second;
  if (value.input_index >= 0 && key.second == Layout::kPlain) {
    list_.buffers.push_back(
        {value.bytes(), Buffer::Kind::kInput, static_cast<size_t>(value.input_index)});
    return buffers_[key] = list_.buffers.size() - 1;
  }
  const Layout other = key.second == Layout::kPlain ? Layout::kChannelsLast : Layout::kPlain;
  const BufferId source = value.input_index >= 0 ? Read(value) : buffers_.at({&value, other});
  const BufferId target = Write(value, layout);
  Reorder(value, source, other, target);
  return target;
}

BufferId Lowering::Write(const Value& value, Layout layout) {
  const Key key = KeyOf(value, layout);
  const bool direct = value.is_output() && key.second == Layout::kPlain;
  return buffers_[key] = direct ? OutputBuffer(value) : NewBuffer(value.bytes());
}

BufferId Lowering::WriteSum(const Value& value) {
  return buffers_[{&value, Layout::kPlain}] = NewBuffer(value.bytes());
}

bool Lowering::Alias(const Value& value, const Value& source, Layout layout) {
  const BufferId buffer = Read(source, layout);
  if (list_.buffers[buffer].kind != Buffer::Kind::kTemporary) return false;
  buffers_[KeyOf(value, layout)] = buffer;
  return true;
}

void Lowering::Gather(BufferId source, std::vector<int32_t> order, BufferId target) {
  Add({.reads = {Whole(source)},
       .writes = {Whole(target)},
       .run = [order = std::move(order)](const Frame& f) {
         const float* from = f.in(0);
         float* to = f.out();
         for (const int32_t index : order) *to++ = index < 0 ? 0 : from[index];
       }});
}

void Lowering::Add(Step step) {
  step.node = node_;
  list_.steps.push_back(std::move(step));
}

void Lowering::Fuse(const Node& node, const Node& into) {
  compiler_.fused(compiler_.context, node.index, into.index);
  overrides_.try_emplace(&node, [] {});
}

const Value* Lowering::FuseRelu(const Node& node) {
  const Node* relu = node.output().OnlyConsumer("Relu");
  if (relu == nullptr) return nullptr;
  Fuse(*relu, node);
  return &relu->output();
}

void Lowering::Override(const Node& node, std::function<void()> lower) {
  overrides_[&node] = std::move(lower);
}

bool Lowering::Begin(const Node& node) {
  node_ = node.index;
  const auto found = overrides_.find(&node);
  if (found == overrides_.end()) return true;
  found->second();
  return false;
}

StepList Lowering::Finish(const plugin::Subgraph& graph) && {
  for (const Node& node : graph.nodes()) {
    node_ = node.index;
    for (const Value* value : node.outputs) {
      if (!value->is_output()) continue;
      // Reading it as plain reorders it into the caller's buffer. That leaves sums and aliases.
      const BufferId plain = Read(*value);
      if (list_.buffers[plain].kind == Buffer::Kind::kOutput) continue;
      Add({.reads = {Whole(plain)},
           .writes = {Whole(OutputBuffer(*value))},
           .run = [bytes = value->bytes()](const Frame& f) {
             std::memcpy(f.writes[0], f.reads[0], bytes);
           }});
    }
  }
  return std::move(list_);
}

}  // namespace tinyrt::cpu
