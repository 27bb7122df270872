// Where people have CUDA's libraries.
#ifndef TINYRT_RUNTIME_CUDA_LOCATIONS_H_
#define TINYRT_RUNTIME_CUDA_LOCATIONS_H_

#include <vector>

#include "runtime/cuda/loader.h"

namespace tinyrt {

// The folders of TINYRT_CUDA_PATH if that is set. Otherwise those that exist, once each, of: the
// active Python and conda environments, LD_LIBRARY_PATH, the toolkits, `more`, the system, and the
// user's other Python packages. Never "stubs" or "compat", and never a relative one.
std::vector<Place> CudaFolders(const std::vector<Place>& more = {});

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_CUDA_LOCATIONS_H_
