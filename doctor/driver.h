// Starts NVIDIA's driver, which always comes from the system's loader, or says why it does not
// start.
#ifndef TINYRT_DOCTOR_DRIVER_H_
#define TINYRT_DOCTOR_DRIVER_H_

#include <optional>
#include <string>

#include "base/platform.h"
#include "doctor/chain.h"
#include "doctor/loader.h"
#include "doctor/system.h"

namespace tinyrt {

inline constexpr const char* kDriverName = kWindows ? "nvcuda.dll" : "libcuda.so.1";

// The file that OpenDriver() would take.
std::optional<Place> FindDriver();
absl::StatusOr<SharedLibrary> OpenDriver();

struct Driver {
  int version = 0;  // The newest CUDA that it runs, as 13000.
  // Of its most capable GPU. The capability is as 86.
  std::string gpu;
  int capability = 0;
};

// "13.0"
std::string CudaVersionText(int version);

// Speaks of the links up to the visibility.
std::optional<Driver> CheckDriver(const System& system, Chain& chain);

// From now on CheckDriver() does not touch the driver, and gives this reason.
void ForbidDriver(const std::string& reason);

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_DRIVER_H_
