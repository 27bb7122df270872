// What all kernels use.
#ifndef TINYRT_BACKENDS_CUDA_KERNELS_COMMON_CUH_
#define TINYRT_BACKENDS_CUDA_KERNELS_COMMON_CUH_

#include <cmath>

#include "backends/cuda/kernels/args.h"

// Starts the kernel `Name`, whose parameter is `p`. The bound keeps its registers within a block's.
#define TINYRT_KERNEL(Name) \
  extern "C" __global__ void __launch_bounds__(kBlock) Name(const Name##Args p)

namespace tinyrt::cuda {

__device__ inline int32_t ThreadIndex() {
  return static_cast<int32_t>(blockIdx.x * blockDim.x + threadIdx.x);
}

// Unlike fmaxf, this lets a NaN through.
__device__ inline float Rectify(float x) { return x < 0 ? 0 : x; }

// An element of a batch of channels-last images.
struct Position {
  __device__ Position(int32_t index, int32_t height, int32_t width, int32_t channels)
      : image(index / channels / width / height),
        y(index / channels / width % height),
        x(index / channels % width),
        channel(index % channels) {}

  int32_t image;
  int32_t y;
  int32_t x;
  int32_t channel;
};

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_KERNELS_COMMON_CUH_
