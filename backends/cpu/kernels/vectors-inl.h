// What the kernels that use Highway's vectors share. It is included once per instruction set.
#if defined(TINYRT_BACKENDS_CPU_KERNELS_VECTORS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TINYRT_BACKENDS_CPU_KERNELS_VECTORS_INL_H_
#undef TINYRT_BACKENDS_CPU_KERNELS_VECTORS_INL_H_
#else
#define TINYRT_BACKENDS_CPU_KERNELS_VECTORS_INL_H_
#endif

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/product.h"
#include "hwy/highway.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled. They are C arrays,
// because a std::array would drop the vector type's attributes.
#if HWY_COMPILER_MSVC
#define TINYRT_UNROLL
#define TINYRT_PREFETCH_TO_L2(address) \
  _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T1)
#else
#define TINYRT_UNROLL _Pragma("GCC unroll 16")
#define TINYRT_PREFETCH_TO_L2(address) __builtin_prefetch(address, 0, 2)
#endif

HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Full = hn::ScalableTag<float>;
using Four = hn::CappedTag<float, 4>;
using One = hn::CappedTag<float, 1>;
template <class D>
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(D()));
constexpr int64_t kPanelWidth = 2 * kLanes<Full>;

// Clamps `x` to [floor, ceiling]. A NaN stays NaN.
template <class V>
HWY_INLINE V Bound(V x, V floor, V ceiling) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return hn::Min(ceiling, hn::Max(floor, x));  // These give their second operand if either is NaN.
#else
  x = hn::IfThenElse(hn::Lt(x, floor), floor, x);
  return hn::IfThenElse(hn::Gt(x, ceiling), ceiling, x);
#endif
}

// A mask of the elements where `value` replaces `best`, a max-pool's largest value so far. A NaN
// always replaces it.
template <class V>
HWY_INLINE auto Beats(V value, V best) {
  return hn::Or(hn::Gt(value, best), hn::IsNaN(value));
}

// Applies an Epilogue to one vector of channels.
template <class D>
class Finisher {
 public:
  HWY_INLINE Finisher(const Epilogue& epilogue, int64_t channel)
      : scale_(epilogue.scale != nullptr ? hn::LoadU(D(), epilogue.scale + channel)
                                         : hn::Set(D(), 1)),
        bias_(epilogue.bias != nullptr ? hn::LoadU(D(), epilogue.bias + channel) : hn::Zero(D())),
        floor_(hn::Set(D(), epilogue.floor)),
        ceiling_(hn::Set(D(), epilogue.ceiling)),
        residual_(epilogue.residual) {}

  // `at` is the offset of `sum` in the output, which locates its residual.
  HWY_INLINE hn::Vec<D> operator()(hn::Vec<D> sum, int64_t at) const {
    sum = hn::MulAdd(sum, scale_, bias_);
    if (residual_ != nullptr) sum = hn::Add(sum, hn::LoadU(D(), residual_ + at));
    return Bound(sum, floor_, ceiling_);
  }

 private:
  hn::Vec<D> scale_;
  hn::Vec<D> bias_;
  hn::Vec<D> floor_;
  hn::Vec<D> ceiling_;
  const float* residual_;
};

// Stores the largest of a window's four values, and which it was if `winners` is not null.
template <class D>
HWY_INLINE void PoolFour(D d, const hn::Vec<D> (&values)[4],  // NOLINT(modernize-avoid-c-arrays)
                         bool relu, float* pooled, uint8_t* winners) {
  const hn::RebindToSigned<D> di;
  auto best = values[0];
  auto winner = hn::Zero(di);
  TINYRT_UNROLL
  for (int i = 1; i < 4; ++i) {
    const auto better = Beats(values[i], best);
    best = hn::IfThenElse(better, values[i], best);
    winner = hn::IfThenElse(hn::RebindMask(di, better), hn::Set(di, i), winner);
  }
  if (relu) {
    const auto dead = hn::Le(best, hn::Zero(d));
    best = hn::IfThenZeroElse(dead, best);
    winner = hn::IfThenElse(hn::RebindMask(di, dead), hn::Set(di, kNoWinner), winner);
  }
  hn::StoreU(best, d, pooled);
  const hn::Rebind<uint8_t, D> bytes;
  if (winners != nullptr) hn::StoreU(hn::DemoteTo(bytes, winner), bytes, winners);
}

}  // namespace tinyrt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
