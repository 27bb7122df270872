// Fixes that can be pasted, and that suit this GPU, this system and this way of installing.
#ifndef TINYRT_RUNTIME_CUDA_ADVICE_H_
#define TINYRT_RUNTIME_CUDA_ADVICE_H_

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/cuda/system.h"
#include "tinyrt/runtime.h"

namespace tinyrt {

// Quoted, if a shell would read it as anything but itself.
std::string ShellWord(const std::string& text);

std::string InstallDriver(const System& system);

// `link` is that of cudart, cuBLAS or cuDNN. An old GPU needs an older cuDNN.
std::string InstallLibrary(Link link, int cuda_major, bool old_gpu);

// Gives `finding` the fix of setting a variable, or with nothing of unsetting it.
Finding FixedBy(Finding finding, const std::string& variable,
                const std::optional<std::string>& value);

// The fix is to put `folder` first on LD_LIBRARY_PATH.
Finding FixedByPrepending(Finding finding, const std::filesystem::path& folder);

// If the folder of `file` is on LD_LIBRARY_PATH, the fix is to take it off.
Finding FixedByDropping(Finding finding, const std::filesystem::path& file);

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_CUDA_ADVICE_H_
