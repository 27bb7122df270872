#include "backends/cuda/current_device.h"

namespace tinyrt::cuda {
namespace {

// Going back by cudaSetDevice() would start a context, with hundreds of megabytes, on a device 0
// that nobody may be using. The driver's calls do not, and are fetched so that we need not link it.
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
