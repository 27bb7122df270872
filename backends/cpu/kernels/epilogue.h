// What a convolution or a product does to each sum before it stores it.
#ifndef TINYRT_BACKENDS_CPU_KERNELS_EPILOGUE_H_
#define TINYRT_BACKENDS_CPU_KERNELS_EPILOGUE_H_

#include <cmath>
#include <cstdint>

namespace tinyrt::cpu {

// Computes clamp(sum * scale + bias + residual, floor, ceiling). Each pointer may be null.
struct Epilogue {
  const float* scale = nullptr;  // One per channel.
  const float* bias = nullptr;   // One per channel.
  // Laid out like the output. In a MatrixProduct it may be the output itself.
  const float* residual = nullptr;
  float floor = -INFINITY;
  float ceiling = INFINITY;

  // The epilogue for the part of the output that starts `offset` floats in, at channel `channel`.
  Epilogue From(int64_t offset, int64_t channel = 0) const {
    const auto move = [](const float* list, int64_t by) {
      return list != nullptr ? list + by : list;
    };
    return {move(scale, channel), move(bias, channel), move(residual, offset), floor, ceiling};
  }
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_KERNELS_EPILOGUE_H_
