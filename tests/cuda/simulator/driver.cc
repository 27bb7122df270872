// The stand-in for libcuda.so.1: what the probe and the plugin call.
#include <cuda.h>

#include "tests/cuda/simulator/core.h"

struct CUctx_st {
  int device;
};

CUresult cuInit(unsigned /*flags*/) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  return cudasim::VisibleDevices().empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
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

CUresult cuCtxGetCurrent(CUcontext* pctx) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  static auto* const kContexts = new std::map<int, CUctx_st>;
  const int device = cudasim::CurrentDevice();
  *pctx = device < 0 ? nullptr : &((*kContexts)[device] = {device});
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  CUDASIM_CALL(CUDA_ERROR_UNKNOWN);
  cudasim::CurrentDevice() = ctx == nullptr ? -1 : ctx->device;
  return CUDA_SUCCESS;
}
