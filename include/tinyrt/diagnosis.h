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

// One link of the chain from the card to a convolution.
struct Check {
  enum class State { kPassed, kFailed, kSkipped };

  std::string link;  // "driver", "cuDNN"
  State state;
  std::string detail;  // What was found, or why it was skipped.
};

struct Diagnosis {
  bool gpu_usable = false;
  std::vector<Check> checks = {};
  std::vector<Finding> findings = {};        // The root cause first, then each independent fault.
  std::vector<std::string> candidates = {};  // Each copy of a library, and why it won or lost.
};

// Checks every link, also past a broken one. It loads NVIDIA's libraries into this process, and
// opens each GPU for a moment.
TINYRT_API Diagnosis Diagnose();

// For another program's library or package folder, ELF or PE: which CUDA libraries it needs, which
// copy the system's loader would give it, and what is missing or mismatched. It only reads files.
// `gpu_usable` says that it needs some and nothing was found wrong.
TINYRT_API Diagnosis DiagnoseProgram(const std::filesystem::path& path);

// Tries the driver, and then a GPU, in child processes. If either crashes or hangs, this process
// will leave CUDA alone and report `driver_error`. A trial that passed is noted in the user's cache
// folder, and not repeated for the same driver and cards. Without a driver it does nothing. Call it
// before starting any thread or using CUDA. On Windows a child is your program, started again with
// the same arguments, which ends inside this call: put it first in main(). Nothing else starts a
// process.
TINYRT_API void TryGpuInChildProcess();

}  // namespace TINYRT_CXX_ABI
}  // namespace tinyrt

#endif  // TINYRT_DIAGNOSIS_H_
