#include "tinyrt/diagnosis.h"

#include "runtime/cluster_plugins.h"
#include "runtime/cuda/other_program.h"
#include "runtime/cuda/probe.h"
#include "runtime/cuda/trial.h"

namespace tinyrt {

Diagnosis Diagnose() {
  Diagnosis diagnosis = DiagnoseCuda();
  for (const Check& check : CheckClusterPlugins()) diagnosis.checks.push_back(check);
  return diagnosis;
}

Diagnosis DiagnoseProgram(const std::filesystem::path& path) {
  return OrThrow(InspectProgram(path));
}

void TryGpuInChildProcess() { TryCudaInChild(); }

}  // namespace tinyrt
