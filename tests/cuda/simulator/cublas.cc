// The stand-in for cuBLAS. The products are cuBLASLt's.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#include <cublas_v2.h>

#include "tests/cuda/simulator/core.h"

const char* cublasGetStatusName(cublasStatus_t /*status*/) { return "a simulated error"; }
const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "from the simulator"; }

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) {
  CUDASIM_CALL(CUBLAS_STATUS_INVALID_VALUE);
  *value = type == MAJOR_VERSION ? CUBLAS_VER_MAJOR : CUBLAS_VER_MINOR;
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
