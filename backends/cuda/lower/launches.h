// The launches that many rules need: elementwise arithmetic, padding and reductions.
#ifndef TINYRT_BACKENDS_CUDA_LOWER_LAUNCHES_H_
#define TINYRT_BACKENDS_CUDA_LOWER_LAUNCHES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "backends/cuda/lower/lowering.h"

namespace tinyrt::cuda {

// A buffer, and how it is walked along each axis of some index space.
struct View {
  Buffer buffer = {};
  Ints strides = {};   // Empty for a buffer that is dense in that space.
  int64_t offset = 0;  // In elements.
};

// The strides at which a tensor of `part` is read when it is broadcast to `whole`, in that layout's
// order.
inline Ints BroadcastStrides(const Ints& part, const Ints& whole, Layout layout = kPlain) {
  return plugin::StridesOf(InOrder(part, whole.size(), layout));
}

// See MapArgs. With no links it is a copy, and with no `x` it starts from zeros.
struct Mapping {
  Ints sizes;
  View y;
  View x;
  std::vector<std::pair<Link, View>> links = {};
};
void AddMap(Lowering& to, const Mapping& mapping);

inline void AddCopy(Lowering& to, int64_t count, Buffer x, Buffer y) {
  AddMap(to, {.sizes = {count}, .y = {y}, .x = {x}});
}

// See PadArgs.
struct Padding {
  int64_t images;
  Window window;
  Buffer x;
  Layout x_layout = kChannelsLast;
  int64_t x_channels;
  Buffer y;
  int64_t y_channels;
};
void AddPad(Lowering& to, const Padding& padding);

// Reduces x over the axes on which `kept` is 1, into dense floats.
struct Reduction {
  Ints sizes;
  Ints kept;
  View x;
  Buffer y;
  Operation op = Operation::kAdd;
  float scale = 1;
};
void AddReduction(Lowering& to, const Reduction& reduction);

// The lines along the middle axis of [outer, length, inner], each with as many threads as suit it.
Lines LinesOf(int64_t outer, int64_t length, int64_t inner = 1);
inline int64_t ThreadsFor(const Lines& lines) {
  return int64_t{BlocksFor(lines.count, kBlock / lines.team.size)} * kBlock;
}

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_LOWER_LAUNCHES_H_
