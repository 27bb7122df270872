// Finds out whether CUDA can be used, and if not, why. It builds without the toolkit and links
// nothing of NVIDIA's.
#ifndef TINYRT_RUNTIME_CUDA_PROBE_H_
#define TINYRT_RUNTIME_CUDA_PROBE_H_

#include <filesystem>

#include "runtime/registry.h"

namespace tinyrt {

// Checks the card, the driver, the driver's devices and our plugin, in that order, and only then
// loads the plugin. Adds its devices, or a finding for the first link that is broken.
// `root` holds "sys" and "dev".
void AddCuda(Inventory& inventory, const std::filesystem::path& root = "/");

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_CUDA_PROBE_H_
