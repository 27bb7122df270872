// Decides which steps run beside the others, and when the main lane has to wait for them.
#ifndef TINYRT_BACKENDS_CUDA_LOWER_LANES_H_
#define TINYRT_BACKENDS_CUDA_LOWER_LANES_H_

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "backends/cuda/step.h"
#include "common/subgraph.h"

namespace tinyrt::cuda {

// In a training step nothing but the optimizer reads the weights' gradients, or the loss. They go
// to side lanes, while the main lane goes on to the layer before. A small network's kernels each
// fill only a part of the GPU, so its step is then little longer than that one chain.
class Lanes {
 public:
  Lanes(const Gpu& gpu, std::vector<tinyrt_block>& blocks)
      : blocks_(blocks), most_held_bytes_(gpu.free_bytes_when_opened() / 16) {}

  void Begin(const plugin::Node& node, bool fused);
  size_t current() const { return lane_; }

  // For each buffer of the current node, before the step that uses it is added.
  void NoteRead(Buffer buffer);
  void NoteWrite(Buffer buffer);

  // Has the next step wait for every lane.
  void Join();
  // For the end of the program, where all lanes are joined.
  void Finish() {
    ++node_;
    Join();
  }
  // Whether the next step must, which is then forgotten.
  bool TakeJoin() { return std::exchange(join_due_, false); }

 private:
  // How a side lane uses a buffer.
  struct Use {
    size_t node;
    size_t writer;  // The lane that wrote it, or 0.
  };

  void Hold(Buffer buffer, size_t writer);

  std::vector<tinyrt_block>& blocks_;
  size_t most_held_bytes_;
  size_t node_ = 0;
  size_t lane_ = 0;
  size_t turns_ = 0;
  bool join_due_ = false;
  // By block. Until the next join, no other step may have this memory.
  std::map<size_t, Use> held_;
  size_t held_bytes_ = 0;
};

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_LOWER_LANES_H_
