// The state that the lowering rules share: which buffer holds which value, and in what layout.
#ifndef TINYRT_BACKENDS_CPU_LOWER_LOWERING_H_
#define TINYRT_BACKENDS_CPU_LOWER_LOWERING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "backends/cpu/step.h"
#include "plugin/layout.h"
#include "plugin/subgraph.h"
#include "tinyrt/plugin.h"

namespace tinyrt::cpu {

using plugin::Layout;
using plugin::Node;
using plugin::Value;

// Layers with no more weights than this are tiled, on the backend's own kernels: their weights and
// a thread's gradients stay in its cache beside a tile. Larger ones go to oneDNN.
inline constexpr int64_t kMaxTiledWeights = 65536;

inline size_t FloatBytes(int64_t count) { return static_cast<size_t>(count) * sizeof(float); }
inline int64_t RowsOf(const Value& value) { return value.shape.empty() ? 1 : value.shape[0]; }

class Lowering {
 public:
  Lowering(const tinyrt_compiler& compiler, int threads) : compiler_(compiler), threads_(threads) {}

  int threads() const { return threads_; }

  // The layout in which `value` can be read without a reorder.
  Layout LayoutOf(const Value& value) const;

  // Adds a reorder if it has to.
  BufferId Read(const Value& value, Layout layout = Layout::kPlain);
  // The buffer in which the next step is to leave `value`.
  BufferId Write(const Value& value, Layout layout = Layout::kPlain);
  // The same for a value that is summed over the tiles.
  BufferId WriteSum(const Value& value);
  // Has `value` share the buffer of `source`, if nothing can overwrite that.
  bool Alias(const Value& value, const Value& source, Layout layout);

  BufferId NewBuffer(size_t bytes);
  // For what an untiled step derives from `source` alone. If that is an input of the program, the
  // step runs again only when the input has changed.
  BufferId NewDerived(BufferId source, size_t bytes);
  // Adds the step that sets target[i] to source[order[i]], or to 0 where that is negative.
  void Gather(BufferId source, std::vector<int32_t> order, BufferId target);

  void Add(Step step);

  // Says that the steps of `into` compute `node` too.
  void Fuse(const Node& node, const Node& into);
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
  int threads_;
  size_t node_ = 0;
  StepList list_;
  std::map<Key, BufferId> buffers_;
  std::map<const Node*, std::function<void()>> overrides_;
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_LOWERING_H_
