// LibraryMath without calls or branches, so that loops over it vectorise. The relative error is
// within 3e-7 for Exp, and within 2e-6 for Tanh and Erf.
#ifndef TINYRT_BACKENDS_CPU_KERNELS_FAST_MATH_H_
#define TINYRT_BACKENDS_CPU_KERNELS_FAST_MATH_H_

#include <bit>
#include <cmath>
#include <cstdint>

namespace tinyrt::cpu {

struct FastMath {
  static constexpr float kLeastExponent = -86.5F;
  static constexpr float kRounder = 0x1.8p23F;  // Adding this rounds a float to an integer.
  static constexpr float kLog2OfE = 1.44269504F;
  // log(2) is split into two constants, so that a small integer times the first is exact.
  static constexpr float kLog2High = 0.693359375F;
  static constexpr float kLog2Low = -2.12194440e-4F;

  // Results below 3e-38 become 0.
  static float Exp(float x) {
    constexpr float kMost = 88.7228F;
    // x = n log(2) + r
    const float rounded = x * kLog2OfE + kRounder;
    const float n = rounded - kRounder;
    const float r = x - n * kLog2High - n * kLog2Low;
    const float series =
        Polynomial(r, 1, 1, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
    // 2^(n - 1), because n may be 128 and 2^128 overflows. The series is doubled to make up.
    const auto power = std::bit_cast<float>((std::bit_cast<uint32_t>(rounded) + 126) << 23);
    const float result = x < kLeastExponent ? 0 : (series + series) * power;
    return x > kMost ? INFINITY : result;
  }

  static float Tanh(float x) {
    const float series = x * Polynomial(x * x, 1, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
    const float quotient = 1 - 2 / (Exp(2 * x) + 1);
    return std::fabs(x) < 0.25F ? series : quotient;
  }

  // Formula 7.1.26 of Abramowitz and Stegun.
  static float Erfc(float x) {
    const float t = 1 / (1 + 0.3275911F * std::fabs(x));
    const float tail = Exp(-x * x) * Polynomial(t, 0, 0.254829592F, -0.284496736F, 1.421413741F,
                                                -1.453152027F, 1.061405429F);
    return x < 0 ? 2 - tail : tail;
  }

  static float Erf(float x) {
    const float series = 1.12837917F * x * Polynomial(x * x, 1, -1.0F / 3, 1.0F / 10, -1.0F / 42);
    const float complement = 1 - Erfc(x);
    return std::fabs(x) < 0.25F ? series : complement;
  }

 private:
  // Evaluates a polynomial in x. The coefficients start with the constant term.
  template <typename... Rest>
  static float Polynomial(float x, float first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
      return first;
    } else {
      return first + x * Polynomial(x, static_cast<float>(rest)...);
    }
  }
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_KERNELS_FAST_MATH_H_
