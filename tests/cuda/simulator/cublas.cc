// The stand-in for cuBLAS, from its documented, column-major meaning.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#include <cublas_v2.h>

#include <algorithm>

#include "tests/cuda/simulator/core.h"

struct CUstream_st : cudasim::Stream {};
struct cublasContext {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
};

namespace {

constexpr cublasStatus_t kFailed = CUBLAS_STATUS_EXECUTION_FAILED;

// op(M) for a stack of column-major matrices.
struct Operand {
  float At(int64_t matrix, int64_t row, int64_t column) const {
    return data[matrix * stride +
                (op == CUBLAS_OP_N ? row + column * leading : column + row * leading)];
  }
  // op(M) is `rows` by `columns`.
  bool Fits(int64_t rows, int64_t columns, int64_t count) const {
    if (op != CUBLAS_OP_N) std::swap(rows, columns);
    const int64_t floats = (count - 1) * stride + (columns - 1) * leading + rows;
    return leading >= rows &&
           cudasim::IsDeviceMemory(data, static_cast<size_t>(floats) * sizeof(float));
  }

  const float* data;
  cublasOperation_t op;
  int64_t leading;
  int64_t stride;
};

cublasStatus_t Multiply(cublasHandle_t handle, int m, int n, int k, float alpha, Operand a,
                        Operand b, float beta, float* c, int ldc, int64_t c_stride, int count) {
  if (std::min({m, n, k, count}) < 1 || !a.Fits(m, k, count) || !b.Fits(k, n, count) ||
      !Operand{c, CUBLAS_OP_N, ldc, c_stride}.Fits(m, n, count)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (handle->stream == nullptr) cudasim::Violation("cuBLAS on the default stream");
  if (handle->workspace == nullptr && cudasim::BreaksCapture()) return CUBLAS_STATUS_ALLOC_FAILED;
  if (handle->math == CUBLAS_TF32_TENSOR_OP_MATH) ++cudasim::counters().tf32_calls;
  const bool queued = handle->stream->Queue([=] {
    for (int64_t i = 0; i < int64_t{count} * n * m; ++i) {
      const int64_t matrix = i / m / n;
      double sum = 0;
      for (int64_t l = 0; l < k; ++l)
        sum += double{a.At(matrix, i % m, l)} * b.At(matrix, l, i / m % n);
      float& result = c[matrix * c_stride + i % m + i / m % n * ldc];
      result = static_cast<float>(alpha * sum) + (beta == 0 ? 0 : beta * result);
    }
  });
  return queued ? CUBLAS_STATUS_SUCCESS : kFailed;
}

}  // namespace

const char* cublasGetStatusName(cublasStatus_t /*status*/) { return "a simulated error"; }
const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "from the simulator"; }

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) {
  CUDASIM_CALL(CUBLAS_STATUS_INVALID_VALUE);
  *value = type == MAJOR_VERSION ? CUBLAS_VER_MAJOR : CUBLAS_VER_MINOR;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  CUDASIM_CALL(CUBLAS_STATUS_ALLOC_FAILED);
  if (cudasim::CurrentDevice() < 0 || cudasim::BreaksCapture())
    return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = cudasim::Make<cublasContext>();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return cudasim::Release(__func__, kFailed, handle);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  CUDASIM_CALL(kFailed);
  handle->stream = stream;
  handle->workspace = nullptr;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  CUDASIM_CALL(kFailed);
  if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0 ||
      !cudasim::IsDeviceMemory(workspace, bytes)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  handle->workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  CUDASIM_CALL(kFailed);
  handle->math = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const float* alpha, const float* a, int lda,
                           const float* b, int ldb, const float* beta, float* c, int ldc) {
  CUDASIM_CALL(kFailed);
  return Multiply(handle, m, n, k, *alpha, {a, op_a, lda, 0}, {b, op_b, ldb, 0}, *beta, c, ldc, 0,
                  1);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, int m, int n, int k,
                                         const float* alpha, const float* a, int lda,
                                         long long a_stride, const float* b, int ldb,
                                         long long b_stride, const float* beta, float* c, int ldc,
                                         long long c_stride, int count) {
  CUDASIM_CALL(kFailed);
  return Multiply(handle, m, n, k, *alpha, {a, op_a, lda, a_stride}, {b, op_b, ldb, b_stride},
                  *beta, c, ldc, c_stride, count);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
