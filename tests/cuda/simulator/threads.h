// CUDA's threads on one host thread, and the words with which a .cu file compiles as C++.
#ifndef TINYRT_TESTS_CUDA_SIMULATOR_THREADS_H_
#define TINYRT_TESTS_CUDA_SIMULATOR_THREADS_H_

#include <vector_types.h>

#include <cstddef>
#include <functional>

#undef __global__
#undef __device__
#undef __shared__
#undef __launch_bounds__
#define __global__
#define __device__
#define __shared__ static  // Blocks run one at a time.
#define __launch_bounds__(threads)

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
void __syncthreads();

namespace cudasim {

// Each thread of a block runs alone until it ends or meets a barrier, in the order that the
// settings give. A missing barrier therefore shows in at least one of the two orders.
void RunGrid(dim3 grid, dim3 block, const std::function<void()>& thread);

struct Kernel {
  const char* name;
  size_t parameter_bytes;
  void (*run)(const void* parameter);
};

// One of backends/cuda/kernels/kernels.cu, or null.
const Kernel* FindKernel(const char* name);

}  // namespace cudasim

#endif  // TINYRT_TESTS_CUDA_SIMULATOR_THREADS_H_
