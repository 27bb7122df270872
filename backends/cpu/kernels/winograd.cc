#include "backends/cpu/kernels/winograd.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/winograd.cc"
#include "hwy/foreach_target.h"  // Must come before highway.h.

#include "backends/cpu/kernels/vectors-inl.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
HWY_BEFORE_NAMESPACE();
namespace tinyrt::cpu::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, +-a, +-b and infinity. With the usual 1 and 2 the rounding
// error is about twice as large.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kAA = kA * kA;
constexpr float kBB = kB * kB;
// Lagrange's denominators.
constexpr float kOver0 = 1 / (kAA * kBB);
constexpr float kOverA = 1 / (2 * kAA * (kAA - kBB));
constexpr float kOverB = 1 / (2 * kBB * (kBB - kAA));

// factor * x + y
template <class V>
HWY_INLINE V Fma(float factor, V x, V y) {
  return hn::MulAdd(hn::Set(hn::DFromV<V>(), factor), x, y);
}
template <class V>
HWY_INLINE V Times(float factor, V x) {
  return hn::Mul(hn::Set(hn::DFromV<V>(), factor), x);
}

// Each of these is a transform along one axis, from kIn numbers to kOut.

struct FromInput {
  static constexpr int kIn = 6;
  static constexpr int kOut = 6;

  template <class V>
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = Fma(-kBB, x[2], x[4]);
    const V odd_a = Fma(-kBB, x[1], x[3]);
    const V even_b = Fma(-kAA, x[2], x[4]);
    const V odd_b = Fma(-kAA, x[1], x[3]);
    y[0] = Fma(-kAA, Fma(-kBB, x[0], x[2]), even_a);
    y[1] = Fma(kA, odd_a, even_a);
    y[2] = Fma(-kA, odd_a, even_a);
    y[3] = Fma(kB, odd_b, even_b);
    y[4] = Fma(-kB, odd_b, even_b);
    y[5] = Fma(-kAA, odd_a, Fma(-kBB, x[3], x[5]));
  }
};

struct ToOutput {
  static constexpr int kIn = 6;
  static constexpr int kOut = 4;

  template <class V>
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = hn::Add(x[1], x[2]);
    const V odd_a = hn::Sub(x[1], x[2]);
    const V even_b = hn::Add(x[3], x[4]);
    const V odd_b = hn::Sub(x[3], x[4]);
    y[0] = hn::Add(hn::Add(x[0], even_a), even_b);
    y[1] = Fma(kA, odd_a, Times(kB, odd_b));
    y[2] = Fma(kAA, even_a, Times(kBB, even_b));
    y[3] = Fma(kA * kAA, odd_a, Fma(kB * kBB, odd_b, x[5]));
  }
};

struct FromGradient {
  static constexpr int kIn = 4;
  static constexpr int kOut = 6;

  template <class V>
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = Fma(kAA, x[2], x[0]);
    const V odd_a = Fma(kAA, x[3], x[1]);
    const V even_b = Fma(kBB, x[2], x[0]);
    const V odd_b = Fma(kBB, x[3], x[1]);
    y[0] = x[0];
    y[1] = Fma(kA, odd_a, even_a);
    y[2] = Fma(-kA, odd_a, even_a);
    y[3] = Fma(kB, odd_b, even_b);
    y[4] = Fma(-kB, odd_b, even_b);
    y[5] = x[3];
  }
};

struct FromFilter {
  static constexpr int kIn = 3;
  static constexpr int kOut = 6;

  template <class V>
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = Times(kOverA, Fma(kAA, x[2], x[0]));
    const V even_b = Times(kOverB, Fma(kBB, x[2], x[0]));
    y[0] = Times(kOver0, x[0]);
    y[1] = Fma(kA * kOverA, x[1], even_a);
    y[2] = Fma(-kA * kOverA, x[1], even_a);
    y[3] = Fma(kB * kOverB, x[1], even_b);
    y[4] = Fma(-kB * kOverB, x[1], even_b);
    y[5] = x[2];
  }
};

struct ToFilter {
  static constexpr int kIn = 6;
  static constexpr int kOut = 3;

  template <class V>
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = Times(kOverA, hn::Add(x[1], x[2]));
    const V even_b = Times(kOverB, hn::Add(x[3], x[4]));
    y[0] = Fma(kOver0, x[0], hn::Add(even_a, even_b));
    y[1] = Fma(kA * kOverA, hn::Sub(x[1], x[2]), Times(kB * kOverB, hn::Sub(x[3], x[4])));
    y[2] = Fma(kAA, even_a, Fma(kBB, even_b, x[5]));
  }
};

// A 2-D transform: applies `Along` to each column, and then to each row. It reads its input with
// load(row, column), and writes its result with store(row, column, vector).
template <class Along, class D, typename Load, typename Store>
HWY_INLINE void Transform(D /*tag*/, const Load& load, const Store& store) {
  hn::Vec<D> columns[size_t{Along::kIn}][size_t{Along::kOut}];
  hn::Vec<D> in[size_t{Along::kIn}];
  hn::Vec<D> out[size_t{Along::kOut}];
  TINYRT_UNROLL
  for (int j = 0; j < Along::kIn; ++j) {
    TINYRT_UNROLL
    for (int i = 0; i < Along::kIn; ++i) in[i] = load(i, j);
    Along::Apply(in, columns[j]);
  }
  TINYRT_UNROLL
  for (int i = 0; i < Along::kOut; ++i) {
    TINYRT_UNROLL
    for (int j = 0; j < Along::kIn; ++j) in[j] = columns[j][i];
    Along::Apply(in, out);
    TINYRT_UNROLL
    for (int j = 0; j < Along::kOut; ++j) store(i, j, out[j]);
  }
}

// Calls `visit(first channel)` for each vector of channels. If the channels do not divide evenly,
// the last vector overlaps the one before it.
template <typename Visit>
HWY_INLINE void InWholeVectors(int64_t channels, const Visit& visit) {
  for (int64_t c = 0; c < channels; c += kLanes<Full>) visit(std::min(c, channels - kLanes<Full>));
}

template <class Along>
HWY_FLATTEN void FromImage(const Patch& patch, const float* image, const float* zeros,
                           float* planes, int64_t plane) {
  const Full d;
  const float* pixels[size_t{Along::kIn}][size_t{Along::kIn}];
  TINYRT_UNROLL
  for (int i = 0; i < Along::kIn; ++i) {
    TINYRT_UNROLL
    for (int j = 0; j < Along::kIn; ++j)
      pixels[i][j] = patch.Has(i, j) ? image + patch.At(i, j) : zeros;
  }
  InWholeVectors(patch.channels, [&](int64_t c) HWY_ATTR {
    Transform<Along>(
        d, [&](int i, int j) HWY_ATTR { return hn::LoadU(d, pixels[i][j] + c); },
        [&](int i, int j, auto value)
            HWY_ATTR { hn::StoreU(value, d, planes + (6 * i + j) * plane + c); });
  });
}

HWY_FLATTEN void ToImage(const float* planes, int64_t plane, const Patch& given,
                         const Epilogue& epilogue, float* y) {
  const Full d;
  const Patch tile = given;
  const int32_t rows = tile.height - tile.top;
  const int32_t columns = tile.width - tile.left;
  InWholeVectors(tile.channels, [&](int64_t c) HWY_ATTR {
    const Finisher<Full> finish(epilogue, c);
    Transform<ToOutput>(
        d, [&](int i, int j) HWY_ATTR { return hn::LoadU(d, planes + (6 * i + j) * plane + c); },
        [&](int i, int j, auto sum) HWY_ATTR {
          const int64_t at = tile.At(i, j) + c;
          if (i < rows && j < columns) hn::StoreU(finish(sum, at), d, y + at);
        });
  });
}

HWY_FLATTEN void ToPooled(const float* planes, int64_t plane, const Patch& given,
                          const Epilogue& epilogue, float* y, uint8_t* winners) {
  const Full d;
  const Patch tile = given;
  InWholeVectors(tile.channels, [&](int64_t c) HWY_ATTR {
    const auto bias = epilogue.bias != nullptr ? hn::LoadU(d, epilogue.bias + c) : hn::Zero(d);
    hn::Vec<Full> windows[2][2][4];
    Transform<ToOutput>(
        d, [&](int i, int j) HWY_ATTR { return hn::LoadU(d, planes + (6 * i + j) * plane + c); },
        [&](int i, int j, auto sum)
            HWY_ATTR { windows[i / 2][j / 2][i % 2 * 2 + j % 2] = hn::Add(sum, bias); });
    TINYRT_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (!tile.Has(k / 2, k % 2)) continue;
      const int64_t at = tile.At(k / 2, k % 2) + c;
      PoolFour(d, windows[k / 2][k % 2], epilogue.floor == 0, y + at,
               winners != nullptr ? winners + at : nullptr);
    }
  });
}

HWY_FLATTEN void FromTaps(const float* taps, float* planes, int64_t plane) {
  const Full d;
  InWholeVectors(kPanelWidth, [&](int64_t c) HWY_ATTR {
    Transform<FromFilter>(
        d,
        [&](int i, int j) HWY_ATTR { return hn::LoadU(d, taps + (3 * i + j) * kPanelWidth + c); },
        [&](int i, int j, auto value)
            HWY_ATTR { hn::StoreU(value, d, planes + (6 * i + j) * plane + c); });
  });
}

HWY_FLATTEN void ToTaps(const float* planes, int64_t plane, int64_t count, float* taps,
                        int64_t tap) {
  int64_t c = 0;
  const auto add = [&](auto d) HWY_ATTR {
    for (; c + kLanes<decltype(d)> <= count; c += kLanes<decltype(d)>) {
      Transform<ToFilter>(
          d, [&](int i, int j) HWY_ATTR { return hn::LoadU(d, planes + (6 * i + j) * plane + c); },
          [&](int i, int j, auto value) HWY_ATTR {
            float* target = taps + (3 * i + j) * tap + c;
            hn::StoreU(hn::Add(value, hn::LoadU(d, target)), d, target);
          });
    }
  };
  add(Full());
  add(One());
}

const WinogradKernels* Table() {
  static constexpr WinogradKernels kTable = {FromImage<FromInput>,    ToImage, ToPooled, FromTaps,
                                             FromImage<FromGradient>, ToTaps};
  return &kTable;
}

}  // namespace
}  // namespace tinyrt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(modernize-avoid-c-arrays)

#if HWY_ONCE
namespace tinyrt::cpu {

HWY_EXPORT(Table);
const WinogradKernels& Winograd() { return *HWY_DYNAMIC_DISPATCH(Table)(); }

}  // namespace tinyrt::cpu
#endif
