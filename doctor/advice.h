// Fixes that can be pasted, and that suit this GPU, this system and this way of installing.
#ifndef TINYRT_DOCTOR_ADVICE_H_
#define TINYRT_DOCTOR_ADVICE_H_

#include <filesystem>
#include <optional>
#include <string>

#include "doctor/chain.h"
#include "doctor/loader.h"
#include "tinyrt/runtime.h"

namespace tinyrt {

// `text` as one shell word, quoted if it has special characters. On Windows it is always quoted,
// for PowerShell.
std::string ShellWord(const std::string& text);

// The oldest driver version that runs this major version of CUDA, such as "525.60.13".
std::string LeastDriver(int cuda_major);

// The finding for a missing dependency, with advice on how to install it.
Finding ExplainGap(const Gap& gap);

// The command that puts NVIDIA's libraries into tinyrt's own folder. It leaves the user's copies
// alone, since another program may depend on their exact versions.
std::string InstallLibraries(int cuda_major);

// Sets the fix of `finding` to setting an environment variable, or to unsetting it if `value` is
// nullopt.
Finding FixedBy(Finding finding, const std::string& variable,
                const std::optional<std::string>& value);

// The fix is to put `folder` first on the loader's path: LD_LIBRARY_PATH, or on Windows PATH.
Finding FixedByPrepending(Finding finding, const std::filesystem::path& folder);

// If the folder of `file` is on the loader's path, the fix is to take it off.
Finding FixedByDropping(Finding finding, const std::filesystem::path& file);

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_ADVICE_H_
