#include "backends/cuda/check.h"

#include <array>

namespace tinyrt::cuda {
namespace {

[[noreturn]] void Throw(const char* call, const char* name, int number, const std::string& detail,
                        bool out_of_memory) {
  throw plugin::Failure(
      Cat(call, " gave ", name, " (", number, ")", detail.empty() ? "" : ": ", detail),
      out_of_memory ? TINYRT_OUT_OF_MEMORY : TINYRT_FAILED);
}

}  // namespace

void Check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  // Or else the host program's next check, or cuBLAS's, would find this error as its own.
  cudaGetLastError();
  Throw(call, cudaGetErrorName(status), status, cudaGetErrorString(status),
        status == cudaErrorMemoryAllocation);
}

void Check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Throw(call, cublasGetStatusName(status), status, cublasGetStatusString(status),
        status == CUBLAS_STATUS_ALLOC_FAILED);
}

void Check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  Throw(call, cudnnGetErrorString(status), status, detail.data(),
        status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
}

}  // namespace tinyrt::cuda
