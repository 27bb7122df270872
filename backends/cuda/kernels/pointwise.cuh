// Elementwise chains, and copies.
#ifndef TINYRT_BACKENDS_CUDA_KERNELS_POINTWISE_CUH_
#define TINYRT_BACKENDS_CUDA_KERNELS_POINTWISE_CUH_

#include "backends/cuda/kernels/arrays.cuh"

// NOLINTBEGIN(misc-definitions-in-headers,modernize-avoid-c-arrays)
namespace tinyrt::cuda {

// Applies a link of any kind to one element.
__device__ inline float Follow(const Link& link, float value, float operand) {
  if (link.slope) return value * link.activation.SlopeAt(operand);
  return link.activation.Of(link.swapped ? Combine(link.op, operand, value)
                                         : Combine(link.op, value, operand));
}

// If `activation` is one of kFunctions, applies it with code specialised for that function, and
// returns true.
template <Function... kFunctions, int32_t kWidth>
__device__ bool ActivateIfAmong(const Activation& activation, Pack<kWidth>& value) {
  const auto apply = [&](Function function) {
    const Activation known = {function, activation.alpha, activation.beta};
    for (int32_t i = 0; i < kWidth; ++i) value[i] = known.Of(value[i]);
    return true;
  };
  return ((activation.function == kFunctions && apply(kFunctions)) || ...);
}

// Applies a link to a pack. Common operations and activations are dispatched once for the whole
// pack, and the others once per element.
template <int32_t kWidth>
__device__ void Follow(Link link, Pack<kWidth>& value, Pack<kWidth> operand) {
  for (int32_t i = 0; i < kWidth; ++i) operand[i] *= link.scale;
  if (link.op == Operation::kAdd) {
    for (int32_t i = 0; i < kWidth; ++i) value[i] += operand[i];
    link.op = Operation::kCopy;
  } else if (link.op == Operation::kMul) {
    for (int32_t i = 0; i < kWidth; ++i) value[i] *= operand[i];
    link.op = Operation::kCopy;
  }
  if (link.op == Operation::kCopy && !link.slope) {
    link.swapped = false;
    if (ActivateIfAmong<Function::kNone, Function::kRelu, Function::kClamp, Function::kLeakyRelu,
                        Function::kSigmoid, Function::kHardSigmoid, Function::kHardSwish,
                        Function::kSwish, Function::kGelu>(link.activation, value)) {
      return;
    }
  }
  // Registers cannot be indexed at run time, so each turn computes element 0 and then rotates the
  // packs. The loop can thus stay rolled, with one copy of the code for all the functions.
  TINYRT_KEEP_LOOP
  for (int32_t turn = 0; turn < kWidth; ++turn) {
    const float result = Follow(link, value[0], operand[0]);
    for (int32_t i = 0; i + 1 < kWidth; ++i) {
      value[i] = value[i + 1];
      operand[i] = operand[i + 1];
    }
    value[kWidth - 1] = result;
  }
}

template <int32_t kWidth>
__device__ void RunMap(const MapArgs& p) {
  const int32_t index = ThreadIndex() * kWidth;
  if (index >= p.count) return;
  const Offsets at(p.space, index);
  const Loading<kWidth> x(p.x, at.in[1], p.space.strides[1][0]);
  Loading<kWidth> operands[MapArgs::kMaxLinks];
  for (int32_t i = 0; i < MapArgs::kMaxLinks; ++i) {
    if (p.operands[i].data != nullptr)
      operands[i] = {p.operands[i], at.in[2 + i], p.space.strides[2 + i][0]};
  }
  Pack<kWidth> value = x.Get();
  TINYRT_KEEP_LOOP
  for (int32_t link = 0; link < p.link_count; ++link) {
    Follow(p.links[link], value, operands[0].Get());
    for (int32_t i = 0; i + 1 < MapArgs::kMaxLinks; ++i) operands[i] = operands[i + 1];
  }
  Store(p.y, at.in[0], p.space.strides[0][0], value);
}

TINYRT_KERNEL(Map) { p.wide ? RunMap<kWide>(p) : RunMap<1>(p); }

TINYRT_KERNEL(Pick) {
  const int32_t i = ThreadIndex();
  if (i >= p.count) return;
  const Position at(i, 1, p.length, p.inner);
  const int32_t line = at.image * p.x_length * p.inner + at.channel;
  if (p.weights == nullptr) {
    const int32_t source = p.sources[at.x];
    StoreOne(p.y, i,
             source >= 0 ? LoadOne(p.x, line + source * p.inner) : LoadOne(Floats(p.fill), 0));
    return;
  }
  float sum = 0;
  for (int32_t tap = at.x * p.taps; tap < (at.x + 1) * p.taps; ++tap) {
    if (p.sources[tap] >= 0) sum += p.weights[tap] * LoadOne(p.x, line + p.sources[tap] * p.inner);
  }
  StoreOne(p.y, i, sum);
}

TINYRT_KERNEL(Deliver) {
  for (int32_t parcel = 0; parcel < p.parcel_count; ++parcel) {
    const auto [target, first_word, word_count] = p.parcels[parcel];
    for (int32_t i = ThreadIndex(); i < word_count; i += kBlock)
      target[i] = p.words[first_word + i];
    __syncthreads();  // A later parcel may overwrite this one.
  }
}

}  // namespace tinyrt::cuda
// NOLINTEND(misc-definitions-in-headers,modernize-avoid-c-arrays)

#endif  // TINYRT_BACKENDS_CUDA_KERNELS_POINTWISE_CUH_
