#include "backends/cuda/current_device.h"

namespace tinyrt::cuda {
namespace {

// The driver's calls that save and restore the current context. Restoring with cudaSetDevice()
// would create a context of hundreds of megabytes on device 0, even if nobody uses that device. The
// calls are looked up at run time, so that the plugin need not link the driver.
struct Driver {
  template <typename Function>
  static Function* Find(const char* name) {
    constexpr unsigned kCuda12 = 12000;
    void* address = nullptr;
    TINYRT_CALL(cudaGetDriverEntryPointByVersion, name, &address, kCuda12, cudaEnableDefault,
                nullptr);
    if (address == nullptr) throw plugin::Failure(Cat("the driver has no ", name));
    return reinterpret_cast<Function*>(address);
  }

  static const Driver& Get() {
    static const Driver kDriver;
    return kDriver;
  }

  decltype(cuCtxGetCurrent)* get_current = Find<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(cuCtxSetCurrent)* set_current = Find<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
};

void CheckDriver(CUresult status, const char* call) {
  if (status != CUDA_SUCCESS)
    throw plugin::Failure(Cat(call, " gave error ", static_cast<int>(status)));
}

}  // namespace

CurrentDevice::CurrentDevice(int index, const Log& log) : log_(log) {
  CheckDriver(Driver::Get().get_current(&before_), "cuCtxGetCurrent");
  TINYRT_CALL(cudaSetDevice, index);
}

CurrentDevice::~CurrentDevice() {
  LogFailure(log_, [&] { CheckDriver(Driver::Get().set_current(before_), "cuCtxSetCurrent"); });
}

}  // namespace tinyrt::cuda
