// Keeps a driver or a library that crashes or hangs from taking the program with it.
#ifndef TINYRT_RUNTIME_CUDA_TRIAL_H_
#define TINYRT_RUNTIME_CUDA_TRIAL_H_

namespace tinyrt {

// See TryGpuInChildProcess().
void TryCudaInChild();

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_CUDA_TRIAL_H_
