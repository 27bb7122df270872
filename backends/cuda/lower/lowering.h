// The state that the lowering rules share: which buffer holds which value, and in what format.
#ifndef TINYRT_BACKENDS_CUDA_LOWER_LOWERING_H_
#define TINYRT_BACKENDS_CUDA_LOWER_LOWERING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "backends/cuda/lower/lanes.h"
#include "backends/cuda/step.h"
#include "common/layout.h"
#include "common/subgraph.h"

namespace tinyrt::cuda {

using plugin::Layout;
using plugin::Node;
using plugin::Value;

inline constexpr Layout kPlain = Layout::kPlain;
inline constexpr Layout kChannelsLast = Layout::kChannelsLast;

// For sizes, all of which WhyNot() has bounded.
inline int32_t Narrow(int64_t size) { return static_cast<int32_t>(size); }
inline unsigned BlocksFor(int64_t count, int64_t per_block = kBlock) {
  return static_cast<unsigned>((count + per_block - 1) / per_block);
}

inline bool IsUsed(const Value& value) { return value.is_output() || !value.consumers.empty(); }

// How a value lies in memory. The default is that of a program's inputs and outputs.
struct Format {
  bool operator==(const Format&) const = default;

  Layout layout = kPlain;
  Element element = Element::kFloat32;
  int64_t padded_channels = 0;  // If not 0, zeros follow each pixel's channels up to this number.
};

// With the padding.
int64_t StoredElements(const Value& value, const Format& format);
// The distance between neighbours along each axis of `value`.
Ints StridesOf(const Value& value, const Format& format);

struct Stored {
  Format format;
  Buffer buffer;
};

// What one node's kernel leaves for a later node's, beyond the graph's own values.
enum class Byproduct {
  kGates,        // For a MaxPoolGrad or a ReluGrad. See EpilogueArgs.
  kPartialSums,  // Of the channels of a ConvWeightGrad's dy, for the bias's gradient.
};

// Steps run in the order of the nodes, and a buffer lives from the first node that asks for it to
// the last.
class Lowering {
 public:
  Lowering(Gpu& gpu, const tinyrt_compiler& compiler, Schedule& schedule)
      : gpu_(gpu), compiler_(compiler), schedule_(schedule), lanes_(gpu, schedule.blocks) {}

  Gpu& gpu() const { return gpu_; }

  // Starts on a node. False if it has been fused into an earlier one.
  bool Begin(const Node& node);
  // Gives the caller those of the node's outputs that it wants.
  void End();
  // After the last node.
  void Finish() { lanes_.Finish(); }

  // ---- Values. Each Read adds a step that converts the value, if it has to.

  // The format in which the value was written.
  Format FormatOf(const Value& value) const;
  Layout LayoutOf(const Value& value) const;
  // The element type for a value that is `preferred` where possible. Only images have 16 bits.
  static Element ElementFor(const Value& value, Element preferred);
  // Channels-last, with the element type of the GPU's precision.
  Format ImageFormat(const Value& value) const {
    return {kChannelsLast, ElementFor(value, gpu_.element())};
  }

  Buffer Read(const Value& value, const Format& format = {});
  // With whatever element type the value has.
  Buffer ReadIn(const Value& value, Layout layout) {
    return Read(value, {layout, FormatOf(value).element});
  }
  // As Read(), but an input of the program is converted only when it has changed.
  Buffer ReadWeight(const Value& value, const Format& format);
  // A tensor in the shape of `like` that is kept from run to run. `compute` adds the steps that
  // make it, as plain floats. They run only when one of `sources`, all inputs of the program, has
  // changed.
  Buffer Derive(const Value& like, const Format& format, const std::vector<const Value*>& sources,
                const std::function<Buffer()>& compute);
  // The copy that ReadWeight() made in a format like `like` but for its element type, if there is
  // one. The caller must write `updated`, the weight's new value, into it.
  Buffer UpdateWeightCopy(const Value& weight, const Format& like, const Value& updated);

  Buffer Write(const Value& value, const Format& format = {});
  // Has `value` share `buffer`, or where that is not safe, a copy of it.
  void Alias(const Value& value, Layout layout, Buffer buffer);
  // For this node alone, unless it is passed on. Of no kind for 0 bytes.
  Buffer Scratch(size_t bytes, Element element = Element::kFloat32);

  void PassOn(Byproduct kind, const Node& reader, Buffer buffer) {
    byproducts_[{kind, &reader}] = buffer;
  }
  // Of no kind if none was passed on.
  Buffer Receive(Byproduct kind, const Node& reader);
  size_t BytesOf(Buffer scratch) const { return schedule_.blocks[scratch.index].bytes; }

  // ---- Fusion.

  // Whether `next`, which reads `link`, can run now: its other inputs are ready, and it overwrites
  // no variable that a node before it may still read.
  bool CanFuse(const Node& next, const Value& link) const;
  // Has `next` run inside this node's steps. The node itself may be given too.
  void Fuse(const Node& next);
  void Note(const std::string& text) const {
    compiler_.note(compiler_.context, node_->index, text.c_str());
  }

  // ---- Steps.

  void Add(std::function<void(const Frame&)> queue, bool capturable = true);

  // `make_args` takes a Frame and gives the kernel's arguments.
  template <Kernel kKernel, typename MakeArgs>
  void Launch(dim3 grid, dim3 block, const MakeArgs& make_args) {
    Add([=, &gpu = gpu_](const Frame& f) {
      gpu.Launch<kKernel>(f.lane(), grid, block, make_args(f));
    });
  }
  // With at least this many threads.
  template <Kernel kKernel, typename MakeArgs>
  void Launch(int64_t threads, const MakeArgs& make_args) {
    Launch<kKernel>(BlocksFor(threads), kBlock, make_args);
  }

 private:
  bool Has(const Value& value) const { return value.input_index >= 0 || stored_.contains(&value); }
  Stored Original(const Value& value) const;
  std::optional<Buffer> Find(const Value& value, const Format& format) const;
  Buffer Touch(Buffer buffer);
  void Convert(const Value& value, const Stored& source, const Stored& target);

  Gpu& gpu_;
  const tinyrt_compiler& compiler_;
  Schedule& schedule_;
  Lanes lanes_;
  const Node* node_ = nullptr;
  // Each value's buffers. Unless it is an input of the program, the first is the original.
  std::map<const Value*, std::vector<Stored>> stored_;
  std::map<std::pair<Byproduct, const Node*>, Buffer> byproducts_;
  std::set<const Node*> fused_;
};

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_LOWER_LOWERING_H_
