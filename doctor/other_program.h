// Finds which CUDA libraries another program needs, and which copies the loader would give it.
#ifndef TINYRT_DOCTOR_OTHER_PROGRAM_H_
#define TINYRT_DOCTOR_OTHER_PROGRAM_H_

#include <filesystem>

#include "base/status.h"
#include "tinyrt/diagnosis.h"

namespace tinyrt {

// See DiagnoseProgram().
absl::StatusOr<Diagnosis> InspectProgram(const std::filesystem::path& path);

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_OTHER_PROGRAM_H_
