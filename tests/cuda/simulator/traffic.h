// Measures the device memory that the plugin's own kernels touch.
//
// This library is a second build of the kernels, in which the compiler reports every load and
// store. A launch is charged once for each 32-byte sector that it reads and once for each that it
// writes, as on a GPU whose caches hold what one launch uses.
#ifndef TINYRT_TESTS_CUDA_SIMULATOR_TRAFFIC_H_
#define TINYRT_TESTS_CUDA_SIMULATOR_TRAFFIC_H_

#include <cstdint>

#include "tests/cuda/simulator/core.h"

namespace cudasim {

// For Settings::find_kernel.
[[gnu::visibility("default")]] const Kernel* FindMeasuredKernel(const char* name);

// Since the last call.
[[gnu::visibility("default")]] int64_t TakeBytesMoved();

}  // namespace cudasim

#endif  // TINYRT_TESTS_CUDA_SIMULATOR_TRAFFIC_H_
