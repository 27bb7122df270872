#include "backends/cpu/lower/lowering.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "backends/cpu/kernels/image.h"
#include "backends/cpu/parallel.h"

namespace tinyrt::cpu {
namespace {

// Fills in Buffer::may_overwrite. The caller may place an output in the same memory as any input of
// its node that has the same shape. Such inputs are listed on just one output per step and node,
// since an optimizer may have thousands of both inputs and outputs.
void FindOverwrites(const plugin::Subgraph& graph, StepList& list) {
  absl::btree_map<size_t, const Value*> outputs;
  for (const Node& node : graph.nodes()) {
    for (const Value* value : node.outputs) {
      if (value->is_output()) outputs[static_cast<size_t>(value->output_index)] = value;
    }
  }
  absl::btree_map<int, BufferId> inputs;
  for (BufferId id = 0; id < list.buffers.size(); ++id) {
    const Buffer& buffer = list.buffers[id];
    if (buffer.kind == Buffer::Kind::kInput) inputs[static_cast<int>(buffer.index)] = id;
  }
  for (const Step& step : list.steps) {
    std::map<const Node*, std::pair<Buffer*, std::set<Ints>>> written;
    for (const Access& write : step.writes) {
      Buffer& buffer = list.buffers[write.buffer];
      if (buffer.kind != Buffer::Kind::kOutput) continue;
      const Value& value = *outputs.at(buffer.index);
      auto& [holder, shapes] = written[value.producer];
      holder = &buffer;
      shapes.insert(value.shape);
    }
    for (const auto& [node, results] : written) {
      const auto& [holder, shapes] = results;
      for (const Value* input : node->inputs) {
        if (inputs.contains(input->input_index) && shapes.contains(input->shape))
          holder->may_overwrite.push_back(inputs[input->input_index]);
      }
    }
  }
}

}  // namespace

Layout Lowering::LayoutOf(const Value& value) const {
  return buffers_.contains({&value, Layout::kChannelsLast}) ? Layout::kChannelsLast
                                                            : Layout::kPlain;
}

BufferId Lowering::NewBuffer(size_t bytes) {
  list_.buffers.push_back({bytes});
  return list_.buffers.size() - 1;
}

bool Lowering::Has(const Value& value) const {
  return value.input_index >= 0 || buffers_.contains({&value, LayoutOf(value)});
}

BufferId Lowering::Derive(const std::string& recipe, size_t bytes, Step step) {
  const BufferId id = NewBuffer(bytes);
  const auto is_input = [&](const Access& read) {
    return list_.buffers[read.buffer].kind == Buffer::Kind::kInput;
  };
  if (std::all_of(step.reads.begin(), step.reads.end(), is_input)) {
    list_.buffers[id].kind = Buffer::Kind::kCache;
    list_.buffers[id].recipe = recipe;
  }
  step.writes = {Whole(id)};
  Add(std::move(step));
  return id;
}

BufferId Lowering::OutputBuffer(const Value& value) {
  list_.buffers.push_back(
      {value.bytes(), Buffer::Kind::kOutput, static_cast<size_t>(value.output_index)});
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

void Lowering::Alias(const Value& value, Layout layout, BufferId buffer) {
  if (list_.buffers[buffer].kind == Buffer::Kind::kTemporary) {
    buffers_[KeyOf(value, layout)] = buffer;
    return;
  }
  Add({.rows = RowsOf(value),
       .reads = {Rows(buffer)},
       .writes = {Rows(Write(value, layout))},
       .run = [bytes = value.bytes() / static_cast<size_t>(RowsOf(value))](const Frame& f) {
         std::memmove(f.writes[0], f.reads[0], static_cast<size_t>(f.rows) * bytes);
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
      // Read() reorders a channels-last output straight into the caller's buffer. Only sums and
      // aliases are still in temporary buffers, and need a copy.
      const BufferId plain = Read(*value);
      if (list_.buffers[plain].kind == Buffer::Kind::kOutput) continue;
      Add({.reads = {Whole(plain)},
           .writes = {Whole(OutputBuffer(*value))},
           .run = [bytes = value->bytes()](const Frame& f) {
             std::memcpy(f.writes[0], f.reads[0], bytes);
           }});
    }
  }
  FindOverwrites(graph, list_);
  return std::move(list_);
}

Step Gather(BufferId source, std::vector<int32_t> order) {
  return {.most_shares = kAnyShares,
          .reads = {Whole(source)},
          .run = [order = std::move(order)](const Frame& f) {
            const Range range(std::ssize(order), f.share, f.shares);
            const float* from = f.in(0);
            float* to = f.out();
            for (int64_t i = range.begin; i < range.end; ++i)
              to[i] = from[order[static_cast<size_t>(i)]];
          }};
}

void AddBands(Lowering& to, const Window& window, const Value& x, const Value& y, Step step,
              BandKernel kernel) {
  const int64_t lines = window.y.output;
  step.rows = to.RowsFor(y, RowsOf(y) * lines);
  const bool whole_images = step.rows == RowsOf(y);
  const BufferId source = to.Read(x, Layout::kChannelsLast);
  step.reads.push_back(whole_images ? Rows(source) : Whole(source));
  step.writes = {Rows(to.Write(y, Layout::kChannelsLast))};
  step.run = [=, kernel = std::move(kernel), input = step.reads.size() - 1, image = x.size(1),
              line_size = y.size(1) / lines](const Frame& f) {
    const int64_t first = whole_images ? 0 : f.first_row;
    const int64_t end = first + f.rows * (whole_images ? lines : 1);
    for (int64_t line = first; line < end;) {
      Window band = window;
      band.y.output = static_cast<int32_t>(std::min(end - line, lines - line % lines));
      band.y.pad_before -= static_cast<int32_t>(line % lines) * band.y.stride;
      const int64_t offset = (line - first) * line_size;
      kernel(band, f.in(input) + line / lines * image, f.out() + offset, offset, f);
      line += band.y.output;
    }
  };
  to.Add(std::move(step));
}

}  // namespace tinyrt::cpu
