// The plugin's own device code, compiled for the host.
#include <array>
#include <cstring>

#include "tests/cuda/simulator/threads.h"

#include "backends/cuda/kernels/kernels.cu"  // NOLINT(bugprone-suspicious-include)

namespace cudasim {

const Kernel* FindKernel(const char* name) {
#define CUDASIM_ENTRY(Name)                                                              \
  Kernel{#Name, sizeof(tinyrt::cuda::Name##Args), [](const void* parameter) {            \
           tinyrt::cuda::Name(*static_cast<const tinyrt::cuda::Name##Args*>(parameter)); \
         }},
  static constexpr std::array kKernels = {TINYRT_CUDA_KERNELS(CUDASIM_ENTRY)};
#undef CUDASIM_ENTRY
  for (const Kernel& kernel : kKernels) {
    if (std::strcmp(kernel.name, name) == 0) return &kernel;
  }
  return nullptr;
}

}  // namespace cudasim
