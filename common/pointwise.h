// The functions that ops apply to each element, for the reference kernels and the backends alike.
#ifndef TINYRT_COMMON_POINTWISE_H_
#define TINYRT_COMMON_POINTWISE_H_

#include <cmath>
#include <cstdint>

#include "common/host_device.h"

namespace tinyrt {

// clang-format off
enum class Function : int32_t {
  kNone, kAbs, kAcos, kAcosh, kAsin, kAsinh, kAtan, kAtanh, kCeil, kCelu, kClamp, kCos, kCosh, kElu,
  kErf, kExp, kFloor, kGelu, kGeluTanh, kHardSigmoid, kHardSwish, kLeakyRelu, kLog, kMish, kNeg,
  kReciprocal, kRelu, kRound, kSelu, kShrink, kSigmoid, kSign, kSin, kSinh, kSoftplus, kSoftsign,
  kSqrt, kSwish, kTan, kTanh, kThresholdedRelu,
};
// clang-format on

// The default `Math` of Activation: the C library's functions. The CPU backend substitutes versions
// that vectorise.
struct LibraryMath {
  TINYRT_HOST_DEVICE static float Exp(float x) { return expf(x); }
  TINYRT_HOST_DEVICE static float Tanh(float x) { return tanhf(x); }
  TINYRT_HOST_DEVICE static float Erfc(float x) { return erfcf(x); }
  TINYRT_HOST_DEVICE static float Erf(float x) { return erff(x); }
};

// A function of one number. Every continuous function here returns NaN for a NaN input.
struct Activation {
  Function function = Function::kNone;
  float alpha = 0;
  float beta = 0;

  // clang-format off
  template <typename Math = LibraryMath>
  TINYRT_HOST_DEVICE float Of(float x) const {
    switch (function) {
      case Function::kNone: break;
      case Function::kAbs: return fabsf(x);
      case Function::kAcos: return acosf(x);
      case Function::kAcosh: return acoshf(x);
      case Function::kAsin: return asinf(x);
      case Function::kAsinh: return asinhf(x);
      case Function::kAtan: return atanf(x);
      case Function::kAtanh: return atanhf(x);
      case Function::kCeil: return ceilf(x);
      case Function::kCelu: return x > 0 ? x : alpha * expm1f(x / alpha);
      case Function::kClamp: return Clamp(x, alpha, beta);
      case Function::kCos: return cosf(x);
      case Function::kCosh: return coshf(x);
      case Function::kElu: return x > 0 ? x : alpha * expm1f(x);
      case Function::kErf: return Math::Erf(x);
      case Function::kExp: return Math::Exp(x);
      case Function::kFloor: return floorf(x);
      case Function::kGelu: return 0.5F * x * Math::Erfc(-kRootHalf * x);
      case Function::kGeluTanh: return x * Logistic<Math>(GeluArgument(x));
      case Function::kHardSigmoid: return Clamp(alpha * x + beta, 0, 1);
      case Function::kHardSwish: return x * Clamp(x * (1.0F / 6) + 0.5F, 0, 1);
      case Function::kLeakyRelu: return x < 0 ? alpha * x : x;
      case Function::kLog: return logf(x);
      case Function::kMish: return x * MishFactor<Math>(x);
      case Function::kNeg: return -x;
      case Function::kReciprocal: return 1 / x;
      case Function::kRelu: return x < 0 ? 0 : x;
      case Function::kRound: return rintf(x);
      case Function::kSelu: return beta * (x > 0 ? x : alpha * expm1f(x));
      case Function::kShrink: return x < -alpha ? x + beta : x > alpha ? x - beta : 0;
      case Function::kSigmoid: return Logistic<Math>(x);
      case Function::kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
      case Function::kSin: return sinf(x);
      case Function::kSinh: return sinhf(x);
      case Function::kSoftplus: return (x > 0 ? x : 0) + log1pf(expf(-fabsf(x)));
      case Function::kSoftsign: return x / (1 + fabsf(x));
      case Function::kSqrt: return sqrtf(x);
      case Function::kSwish: return x * Logistic<Math>(alpha * x);
      case Function::kTan: return tanf(x);
      case Function::kTanh: return Math::Tanh(x);
      case Function::kThresholdedRelu: return x > alpha ? x : 0;
    }
    return x;
  }

  // The derivative at `x`. Where the function has a kink, the result matches PyTorch's.
  template <typename Math = LibraryMath>
  TINYRT_HOST_DEVICE float SlopeAt(float x) const {
    const float y = Of<Math>(x);
    switch (function) {
      case Function::kNone: return 1;
      case Function::kAbs: return x > 0 ? 1.0F : x < 0 ? -1.0F : 0;
      case Function::kAcos: return -1 / sqrtf(1 - x * x);
      case Function::kAcosh: return 1 / sqrtf(x * x - 1);
      case Function::kAsin: return 1 / sqrtf(1 - x * x);
      case Function::kAsinh: return 1 / sqrtf(x * x + 1);
      case Function::kAtan: return 1 / (1 + x * x);
      case Function::kAtanh: return 1 / (1 - x * x);
      case Function::kCelu: return x > 0 ? 1 : y / alpha + 1;
      case Function::kClamp: return x > alpha && x < beta ? 1 : 0;
      case Function::kCos: return -sinf(x);
      case Function::kCosh: return sinhf(x);
      case Function::kElu: return x > 0 ? 1 : y + alpha;
      case Function::kErf: return kTwoOverRootPi * Math::Exp(-x * x);
      case Function::kExp: return y;
      case Function::kGelu:
        return 0.5F * (Math::Erfc(-kRootHalf * x) +
                       x * kRootHalf * kTwoOverRootPi * Math::Exp(-0.5F * x * x));
      case Function::kGeluTanh: {
        const float gate = Logistic<Math>(GeluArgument(x));
        return gate + y * (1 - gate) * kGeluScale * (1 + 3 * kGeluCubic * x * x);
      }
      case Function::kHardSigmoid: return y > 0 && y < 1 ? alpha : 0;
      case Function::kHardSwish: return x <= -3 ? 0 : x >= 3 ? 1 : x * (1.0F / 3) + 0.5F;
      case Function::kLeakyRelu: return x > 0 ? 1 : alpha;
      case Function::kLog: return 1 / x;
      case Function::kMish: {
        const float factor = MishFactor<Math>(x);
        return factor + x * (1 - factor * factor) * Logistic<Math>(x);
      }
      case Function::kNeg: return -1;
      case Function::kReciprocal: return -y * y;
      case Function::kRelu: return x > 0 ? 1 : 0;
      case Function::kSelu: return x > 0 ? beta : y + alpha * beta;
      case Function::kShrink: return fabsf(x) > alpha ? 1 : 0;
      case Function::kSigmoid: return y * (1 - y);
      case Function::kSin: return cosf(x);
      case Function::kSinh: return coshf(x);
      case Function::kSoftplus: return Logistic<Math>(x);
      case Function::kSoftsign: return (1 - fabsf(y)) * (1 - fabsf(y));
      case Function::kSqrt: return 0.5F / y;
      case Function::kSwish: return alpha * y + Logistic<Math>(alpha * x) * (1 - alpha * y);
      case Function::kTan: return 1 + y * y;
      case Function::kTanh: return 1 - y * y;
      case Function::kThresholdedRelu: return x > alpha ? 1 : 0;
      case Function::kCeil: case Function::kFloor: case Function::kRound: case Function::kSign: break;
    }
    return 0;
  }
  // clang-format on

 private:
  static constexpr float kRootHalf = 0.70710678F;
  static constexpr float kTwoOverRootPi = 1.12837917F;
  static constexpr float kGeluScale = 2 * kRootHalf * kTwoOverRootPi;
  static constexpr float kGeluCubic = 0.044715F;

  // Returns `most` if `least` is greater than `most`.
  TINYRT_HOST_DEVICE static float Clamp(float x, float least, float most) {
    x = x < least ? least : x;
    return x > most ? most : x;
  }
  template <typename Math>
  TINYRT_HOST_DEVICE static float Logistic(float x) {
    return 1 / (1 + Math::Exp(-x));
  }
  // Returns 2u, where ONNX's approximate GELU is x * (1 + tanh(u)) / 2, which equals x *
  // Logistic(2u).
  TINYRT_HOST_DEVICE static float GeluArgument(float x) {
    return kGeluScale * x * (1 + kGeluCubic * x * x);
  }
  // tanh(log(1 + exp(x))), rearranged to need only one exp().
  template <typename Math>
  TINYRT_HOST_DEVICE static float MishFactor(float x) {
    const float power = Math::Exp(x > 20 ? 20 : x);
    const float product = power * (power + 2);
    return product / (product + 2);
  }
};

// Keep kReluGrad last: the CPU backend sizes its table of kernels by it.
enum class Operation : int32_t {
  kCopy,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kPow,
  kMax,
  kMin,
  kPRelu,
  kReluGrad
};

// kMax and kMin return NaN if either operand is NaN.
// clang-format off
TINYRT_HOST_DEVICE inline float Combine(Operation operation, float a, float b) {
  switch (operation) {
    case Operation::kCopy: return a;
    case Operation::kAdd: return a + b;
    case Operation::kSub: return a - b;
    case Operation::kMul: return a * b;
    case Operation::kDiv: return a / b;
    case Operation::kPow: return powf(a, b);
    case Operation::kMax: return a > b ? a : a <= b ? b : a + b;
    case Operation::kMin: return a < b ? a : a >= b ? b : a + b;
    case Operation::kPRelu: return a < 0 ? a * b : a;
    case Operation::kReluGrad: break;
  }
  return b > 0 ? a : 0;
}
// clang-format on

}  // namespace tinyrt

#endif  // TINYRT_COMMON_POINTWISE_H_
