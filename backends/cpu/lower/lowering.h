// The state that the lowering rules share: which buffer holds which value, and in what layout.
#ifndef TINYRT_BACKENDS_CPU_LOWER_LOWERING_H_
#define TINYRT_BACKENDS_CPU_LOWER_LOWERING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "backends/cpu/step.h"
#include "common/layout.h"
#include "common/subgraph.h"
#include "common/window.h"
#include "tinyrt/plugin.h"

namespace tinyrt::cpu {

using plugin::Layout;
using plugin::Node;
using plugin::Value;

// With no more weights than this, a layer's weights and a thread's gradients of them stay in its
// cache beside a tile.
inline constexpr int64_t kMaxTiledWeights = 65536;

inline size_t FloatBytes(int64_t count) { return static_cast<size_t>(count) * sizeof(float); }
inline int64_t RowsOf(const Value& value) { return value.shape.empty() ? 1 : value.shape[0]; }

class Lowering {
 public:
  Lowering(const tinyrt_compiler& compiler, const tinyrt_device_options& options)
      : compiler_(compiler), options_(options) {}

  const tinyrt_device_options& options() const { return options_; }
  int threads() const { return options_.threads; }
  bool winograd() const { return options_.allow_winograd != 0; }

  // The rows of a tiled step that treats each of `items` alone: the examples, so that it can join
  // the steps around it, unless they are too few for the threads.
  int64_t RowsFor(const Value& value, int64_t items) const {
    return RowsOf(value) >= threads() && items % RowsOf(value) == 0 ? RowsOf(value) : items;
  }
  // Whether `value` can be read yet.
  bool Has(const Value& value) const;

  // The layout in which `value` can be read without a reorder.
  Layout LayoutOf(const Value& value) const;

  // Adds a reorder if it has to.
  BufferId Read(const Value& value, Layout layout = Layout::kPlain);
  // The buffer in which the next step is to leave `value`.
  BufferId Write(const Value& value, Layout layout = Layout::kPlain);
  // The same for a value that is summed over the tiles.
  BufferId WriteSum(const Value& value);
  // Has `value` share `buffer`, or a copy of it if a later step may overwrite that.
  void Alias(const Value& value, Layout layout, BufferId buffer);

  BufferId NewBuffer(size_t bytes);
  // Adds the untiled `step`, which writes one new buffer from what it reads, and returns that. If
  // those are all inputs of the program, it runs again only when one has changed. Steps with the
  // same `recipe` must derive the same.
  BufferId Derive(const std::string& recipe, size_t bytes, Step step);

  void Add(Step step);

  // Says that the steps of `into` compute `node` too.
  void Fuse(const Node& node, const Node& into);
  // For the placement log.
  void Note(const char* text) const { compiler_.note(compiler_.context, node_, text); }
  // If nothing but a Relu reads the output of `node`, fuses that and returns its output.
  const Value* FuseRelu(const Node& node);
  // Has `lower` stand in for the rules when the turn of `node` comes.
  void Override(const Node& node, std::function<void()> lower);

  // Starts on a node. False if it has been taken care of.
  bool Begin(const Node& node);
  StepList Finish(const plugin::Subgraph& graph) &&;

 private:
  using Key = std::pair<const Value*, Layout>;

  static Key KeyOf(const Value& value, Layout layout) {
    return {&value, plugin::Canonical(value, layout)};
  }
  BufferId OutputBuffer(const Value& value);
  void Reorder(const Value& value, BufferId source, Layout from, BufferId target);

  const tinyrt_compiler& compiler_;
  tinyrt_device_options options_;
  size_t node_ = 0;
  StepList list_;
  absl::btree_map<Key, BufferId> buffers_;
  std::map<const Node*, std::function<void()>> overrides_;
};

// A step, still without its output, that sets that to source[order[i]].
Step Gather(BufferId source, std::vector<int32_t> order);

// Adds a step that makes `y` from `x` with kernel(window, image of x, lines of y, their offset,
// frame), where the window is cut down to those lines. Both are channels-last. `step` may hold
// further reads.
using BandKernel = std::function<void(const Window&, const float*, float*, int64_t, const Frame&)>;
void AddBands(Lowering& to, const Window& window, const Value& x, const Value& y, Step step,
              BandKernel kernel);

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_LOWERING_H_
