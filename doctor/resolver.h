// Picks one consistent set of cudart, cuBLAS and cuDNN, loads it by full path, and checks what was
// really mapped. A plugin that is loaded afterwards finds these copies by their names.
#ifndef TINYRT_DOCTOR_RESOLVER_H_
#define TINYRT_DOCTOR_RESOLVER_H_

#include <optional>
#include <vector>

#include "doctor/chain.h"
#include "doctor/loader.h"

namespace tinyrt {

// Takes the first of `cuda_majors` for which all three are there, and returns it if they load. If
// there is none, the findings are about the one that lacks least.
std::optional<int> LoadCudaLibraries(const std::vector<int>& cuda_majors, bool old_gpu,
                                     const std::vector<Place>& folders, Chain& chain);

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_RESOLVER_H_
