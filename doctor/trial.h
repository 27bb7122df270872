// Keeps a driver or a library that crashes or hangs from taking the program with it.
#ifndef TINYRT_DOCTOR_TRIAL_H_
#define TINYRT_DOCTOR_TRIAL_H_

namespace tinyrt {

// See TryGpuInChildProcess().
void TryCudaInChild();

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_TRIAL_H_
