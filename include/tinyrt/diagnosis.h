// Why the GPU is or is not usable, as data. `tinyrt doctor` prints this.
#ifndef TINYRT_DIAGNOSIS_H_
#define TINYRT_DIAGNOSIS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "tinyrt/export.h"
#include "tinyrt/runtime.h"

namespace tinyrt {
inline namespace TINYRT_CXX_ABI {

// The result of checking one link in the chain that a GPU convolution depends on, from the card to
// the libraries.
struct Check {
  enum class State { kPassed, kFailed, kSkipped };

  std::string link;  // "driver", "cuDNN"
  State state;
  std::string detail;  // What was found, or why it was skipped.
};

struct Diagnosis {
  bool gpu_usable = false;
  std::vector<Check> checks = {};
  std::vector<Finding> findings = {};  // The root cause first, then each independent fault.
  // Each copy of a library that was found, and why it was chosen or passed over.
  std::vector<std::string> candidates = {};
};

// Runs every check, even after one has failed. It loads NVIDIA's libraries into this process, and
// briefly opens each GPU.
TINYRT_API Diagnosis Diagnose();

// Diagnoses another program's library (ELF or PE), package folder or environment: which CUDA
// libraries it needs, which copies the system's loader would give it, and what is missing or
// mismatched. This only reads files. `gpu_usable` means that the program needs CUDA libraries and
// no fault was found.
TINYRT_API Diagnosis DiagnoseProgram(const std::filesystem::path& path);

// Tries the driver, and then a GPU, in child processes. If either crashes or hangs, this process
// will leave CUDA alone and report `driver_error`. A trial that passed is noted in the user's cache
// folder, and not repeated for the same driver and cards. Without a driver this does nothing. Call
// it before starting any thread or using CUDA. On Windows each child is your own program, restarted
// with the same arguments, and exits inside this call, so make the call first in main(). No other
// function of the C++ API starts a process.
TINYRT_API void TryGpuInChildProcess();

}  // namespace TINYRT_CXX_ABI
}  // namespace tinyrt

#endif  // TINYRT_DIAGNOSIS_H_
