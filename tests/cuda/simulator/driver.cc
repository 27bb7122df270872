// The stand-in for libcuda.so.1: what the probe calls.
#include <cuda.h>

#include <cstdio>

#include "tests/cuda/simulator/core.h"

CUresult cuInit(unsigned /*flags*/) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  return cudasim::VisibleDevices().empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

// It knows only the name that the tests ask for.
CUresult cuGetErrorName(CUresult error, const char** pStr) {
  *pStr = error == CUDA_ERROR_NOT_SUPPORTED ? "CUDA_ERROR_NOT_SUPPORTED" : nullptr;
  return *pStr != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* driverVersion) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  *driverVersion = cudasim::settings().driver_version;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  *count = static_cast<int>(cudasim::VisibleDevices().size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  *device = cudasim::VisibleDevices().at(static_cast<size_t>(ordinal));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  std::snprintf(name, static_cast<size_t>(len), "Simulated GPU %d", dev);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice /*dev*/) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  const bool major = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
  if (!major && attrib != CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
    return CUDA_ERROR_INVALID_VALUE;
  *pi = major ? cudasim::settings().capability / 10 : cudasim::settings().capability % 10;
  return CUDA_SUCCESS;
}
