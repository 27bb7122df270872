// CUDA's threads on one host thread, and the words with which a .cu file compiles as C++.
#ifndef TINYRT_TESTS_CUDA_SIMULATOR_THREADS_H_
#define TINYRT_TESTS_CUDA_SIMULATOR_THREADS_H_

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <vector_types.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <functional>

#include "tests/cuda/simulator/core.h"

#undef __global__
#undef __device__
#undef __shared__
#undef __launch_bounds__
#define __global__
#define __device__
#define __shared__ static  // Blocks run one at a time.
#define __launch_bounds__(threads, blocks)

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;
void __syncthreads();
// Stricter than a GPU's: the whole block must call it together.
float __shfl_xor_sync(unsigned mask, float value, int distance);
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
#define rsqrtf(x) (1 / std::sqrt(x))

namespace cudasim {

// Each thread of a block runs alone until it ends or meets a barrier, in the order that the
// settings give. A missing barrier therefore shows in at least one of the two orders.
void RunGrid(dim3 grid, dim3 block, const std::function<void()>& thread);

}  // namespace cudasim

#endif  // TINYRT_TESTS_CUDA_SIMULATOR_THREADS_H_
