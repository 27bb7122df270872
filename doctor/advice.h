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

// Quoted, if a shell, or on Windows PowerShell, would read it as anything but itself.
std::string ShellWord(const std::string& text);

// The least that runs this major of CUDA, as "525.60.13".
std::string LeastDriver(int cuda_major);

// For a library that another needs, and that is absent.
Finding ExplainGap(const Gap& gap);

// `link` is that of cudart, cuBLAS or cuDNN. An old GPU needs an older cuDNN.
std::string InstallLibrary(Link link, int cuda_major, bool old_gpu);

// Gives `finding` the fix of setting a variable, or with nothing of unsetting it.
Finding FixedBy(Finding finding, const std::string& variable,
                const std::optional<std::string>& value);

// The fix is to put `folder` first on the loader's path: LD_LIBRARY_PATH, or on Windows PATH.
Finding FixedByPrepending(Finding finding, const std::filesystem::path& folder);

// If the folder of `file` is on the loader's path, the fix is to take it off.
Finding FixedByDropping(Finding finding, const std::filesystem::path& file);

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_ADVICE_H_
