// The stand-in for cuDNN, from its documented meaning. It knows NHWC float32 alone.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "tests/cuda/simulator/core.h"

struct CUstream_st : cudasim::Stream {};
struct cudnnContext {
  cudaStream_t stream = nullptr;
};
struct cudnnTensorStruct {
  int64_t n, c, h, w;

  size_t size() const { return static_cast<size_t>(n * c * h * w); }
  int64_t Pixel(int64_t image, int64_t y, int64_t x) const { return ((image * h + y) * w + x) * c; }
  bool operator==(const cudnnTensorStruct&) const = default;
};
struct cudnnFilterStruct : cudnnTensorStruct {};
struct cudnnConvolutionStruct {
  std::array<int, 2> pad, stride, dilation;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {

constexpr cudnnStatus_t kOk = CUDNN_STATUS_SUCCESS;
constexpr cudnnStatus_t kBad = CUDNN_STATUS_BAD_PARAM;
constexpr cudnnStatus_t kFailed = CUDNN_STATUS_EXECUTION_FAILED;

using Tensor = cudnnTensorStruct;
enum class Result { kX, kW, kY };

Tensor OutputOf(const cudnnConvolutionStruct& op, const Tensor& x, const Tensor& w) {
  const auto side = [&](size_t axis, int64_t input, int64_t size) {
    return 1 + (input + int64_t{2} * op.pad[axis] - ((size - 1) * op.dilation[axis] + 1)) /
                   op.stride[axis];
  };
  return {x.n, w.n, side(0, x.h, w.h), side(1, x.w, w.w)};
}

struct Problem {
  bool Consistent() const {
    return x.c == w.c * op.groups && w.n % op.groups == 0 && y == OutputOf(op, x, w);
  }

  // Adds the terms of one filter tap at one output pixel to whichever array is the result.
  void AddTap(Result result, float* xs, float* ws, float* ys) const {
    for (int64_t k = 0; k < w.n; ++k) {
      float* in = xs + k / (w.n / op.groups) * w.c;
      float* filter = ws + w.Pixel(k, 0, 0);
      if (result == Result::kY) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t c = 0; c < w.c; ++c) sum += in[c] * filter[c];
        ys[k] += sum;
      } else if (const float dy = ys[k]; dy != 0) {
        float* target = result == Result::kX ? in : filter;
        const float* other = result == Result::kX ? filter : in;
        for (int64_t c = 0; c < w.c; ++c) target[c] += dy * other[c];
      }
    }
  }

  void Run(Result result, float* xs, float* ws, float* ys) const {
    for (int64_t tap = 0; tap < w.h * w.w; ++tap) {
      for (int64_t pixel = 0; pixel < y.n * y.h * y.w; ++pixel) {
        const int64_t row =
            pixel / y.w % y.h * op.stride[0] - op.pad[0] + tap / w.w * op.dilation[0];
        const int64_t column = pixel % y.w * op.stride[1] - op.pad[1] + tap % w.w * op.dilation[1];
        if (row < 0 || row >= x.h || column < 0 || column >= x.w) continue;
        AddTap(result, xs + x.Pixel(pixel / y.w / y.h, row, column), ws + tap * w.c,
               ys + pixel * y.c);
      }
    }
  }

  Tensor x;
  Tensor w;
  cudnnConvolutionStruct op;
  Tensor y;
};

// Ranked ahead of the one good algorithm, 1, are three that the plugin has to pass over: 2 is
// listed as failed, 3 wants more memory than there is, and 0 does not repeat.
size_t WorkspaceOf(int algorithm) { return algorithm == 3 ? size_t{1} << 40 : 1000; }

template <typename Candidate>
cudnnStatus_t Rank(const char* function, const Problem& problem, int wanted, int* count,
                   Candidate* ranked) {
  const cudasim::Call call(function, kFailed);
  if (call.injected() != 0) return static_cast<cudnnStatus_t>(call.injected());
  if (!problem.Consistent() || wanted < 1 || cudasim::BreaksCapture()) return kBad;
  constexpr std::array kOrder = {2, 3, 0, 1};
  for (*count = 0; *count < std::min(wanted, 4); ++*count) {
    const int algorithm = kOrder[static_cast<size_t>(*count)];
    ranked[*count] = {static_cast<decltype(Candidate::algo)>(algorithm),
                      algorithm == 2 ? CUDNN_STATUS_NOT_SUPPORTED : kOk,
                      0,
                      0,
                      algorithm == 0 ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC,
                      CUDNN_DEFAULT_MATH,
                      {}};
  }
  return kOk;
}

cudnnStatus_t Workspace(const char* function, const Problem& problem, int algorithm,
                        size_t* bytes) {
  const cudasim::Call call(function, kFailed);
  if (call.injected() != 0) return static_cast<cudnnStatus_t>(call.injected());
  *bytes = WorkspaceOf(algorithm);
  return problem.Consistent() ? kOk : kBad;
}

cudnnStatus_t Convolve(const char* function, cudnnHandle_t handle, Result result,
                       const Problem& problem, std::array<const void*, 3> arrays, const void* alpha,
                       const void* beta, int algorithm, void* workspace, size_t workspace_bytes) {
  const cudasim::Call call(function, kFailed);
  if (call.injected() != 0) return static_cast<cudnnStatus_t>(call.injected());
  if (algorithm != 1 || *static_cast<const float*>(alpha) != 1 ||
      *static_cast<const float*>(beta) != 0) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  const std::array sizes = {problem.x.size(), problem.w.size(), problem.y.size()};
  std::array<float*, 3> data{};
  for (size_t i = 0; i < 3; ++i) {
    data[i] = static_cast<float*>(const_cast<void*>(arrays[i]));
    if (!cudasim::IsDeviceMemory(data[i], sizes[i] * sizeof(float))) return kBad;
    if (reinterpret_cast<uintptr_t>(data[i]) % 16 != 0)
      return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
  }
  if (!problem.Consistent() || workspace_bytes < WorkspaceOf(algorithm) ||
      !cudasim::IsDeviceMemory(workspace, workspace_bytes)) {
    return kBad;
  }
  if (handle->stream == nullptr) cudasim::Violation("cuDNN on the default stream");
  if (problem.op.math != CUDNN_FMA_MATH) ++cudasim::counters().tf32_calls;
  const auto written = static_cast<size_t>(result);
  const bool queued = handle->stream->Queue([=] {
    std::memset(workspace, 0xff, workspace_bytes);
    std::fill_n(data[written], sizes[written], 0.0F);
    problem.Run(result, data[0], data[1], data[2]);
  });
  return queued ? kOk : kFailed;
}

template <typename T>
cudnnStatus_t Create(const char* function, T** object) {
  const cudasim::Call call(function, CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
  if (call.injected() == 0) *object = cudasim::Make<T>();
  return static_cast<cudnnStatus_t>(call.injected());
}

cudnnStatus_t Describe(Tensor& target, cudnnTensorFormat_t format, cudnnDataType_t type,
                       const Tensor& sizes) {
  if (format != CUDNN_TENSOR_NHWC || type != CUDNN_DATA_FLOAT) return CUDNN_STATUS_NOT_SUPPORTED;
  target = sizes;
  return std::min({sizes.n, sizes.c, sizes.h, sizes.w}) > 0 ? kOk : kBad;
}

using TensorOf = cudnnTensorDescriptor_t;
using FilterOf = cudnnFilterDescriptor_t;
using OpOf = cudnnConvolutionDescriptor_t;

}  // namespace

size_t cudnnGetVersion() { return cudasim::settings().cudnn_version; }
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "a simulated error"; }
void cudnnGetLastErrorString(char* message, size_t /*size*/) { *message = '\0'; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return cudasim::CurrentDevice() < 0 ? CUDNN_STATUS_NOT_INITIALIZED : Create(__func__, handle);
}
cudnnStatus_t cudnnCreateTensorDescriptor(TensorOf* x) { return Create(__func__, x); }
cudnnStatus_t cudnnCreateFilterDescriptor(FilterOf* w) { return Create(__func__, w); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(OpOf* op) { return Create(__func__, op); }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return cudasim::Release(__func__, kFailed, handle);
}
cudnnStatus_t cudnnDestroyTensorDescriptor(TensorOf x) {
  return cudasim::Release(__func__, kFailed, x);
}
cudnnStatus_t cudnnDestroyFilterDescriptor(FilterOf w) {
  return cudasim::Release(__func__, kFailed, w);
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(OpOf op) {
  return cudasim::Release(__func__, kFailed, op);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  CUDASIM_CALL(kBad);
  handle->stream = stream;
  return kOk;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(TensorOf x, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  CUDASIM_CALL(kBad);
  return Describe(*x, format, type, {n, c, h, w});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(FilterOf filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  CUDASIM_CALL(kBad);
  return Describe(*filter, format, type, {k, c, h, w});
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(OpOf op, int pad_h, int pad_w, int u, int v,
                                              int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t type) {
  CUDASIM_CALL(kBad);
  if (mode != CUDNN_CROSS_CORRELATION || type != CUDNN_DATA_FLOAT)
    return CUDNN_STATUS_NOT_SUPPORTED;
  op->pad = {pad_h, pad_w};
  op->stride = {u, v};
  op->dilation = {dilation_h, dilation_w};
  return std::min(pad_h, pad_w) >= 0 && std::min({u, v, dilation_h, dilation_w}) > 0 ? kOk : kBad;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(OpOf op, int groups) {
  CUDASIM_CALL(kBad);
  op->groups = groups;
  return groups > 0 ? kOk : kBad;
}

cudnnStatus_t cudnnSetConvolutionMathType(OpOf op, cudnnMathType_t math) {
  CUDASIM_CALL(kBad);
  op->math = math;
  return kOk;
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(OpOf op, TensorOf x, FilterOf filter, int* n,
                                                    int* c, int* h, int* w) {
  CUDASIM_CALL(kBad);
  const Tensor y = OutputOf(*op, *x, *filter);
  *n = static_cast<int>(y.n);
  *c = static_cast<int>(y.c);
  *h = static_cast<int>(y.h);
  *w = static_cast<int>(y.w);
  return kOk;
}

// The three passes list the same descriptors in orders of their own.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CUDASIM_PASS(Pass, Short, ...)                                                        \
  cudnnStatus_t cudnnGetConvolution##Pass##Algorithm_v7(                                      \
      cudnnHandle_t, __VA_ARGS__, int wanted, int* count,                                     \
      cudnnConvolution##Short##AlgoPerf_t* ranked) {                                          \
    return Rank(__func__, {*x, *w, *op, *y}, wanted, count, ranked);                          \
  }                                                                                           \
  cudnnStatus_t cudnnFindConvolution##Pass##Algorithm(                                        \
      cudnnHandle_t, __VA_ARGS__, int wanted, int* count,                                     \
      cudnnConvolution##Short##AlgoPerf_t* ranked) {                                          \
    return Rank(__func__, {*x, *w, *op, *y}, wanted, count, ranked);                          \
  }                                                                                           \
  cudnnStatus_t cudnnGetConvolution##Pass##WorkspaceSize(                                     \
      cudnnHandle_t, __VA_ARGS__, cudnnConvolution##Short##Algo_t algorithm, size_t* bytes) { \
    return Workspace(__func__, {*x, *w, *op, *y}, algorithm, bytes);                          \
  }
// NOLINTEND(bugprone-macro-parentheses)
CUDASIM_PASS(Forward, Fwd, TensorOf x, FilterOf w, OpOf op, TensorOf y)
CUDASIM_PASS(BackwardData, BwdData, FilterOf w, TensorOf y, OpOf op, TensorOf x)
CUDASIM_PASS(BackwardFilter, BwdFilter, TensorOf x, TensorOf y, OpOf op, FilterOf w)

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, TensorOf x,
                                      const void* xs, FilterOf w, const void* ws, OpOf op,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t bytes, const void* beta, TensorOf y, void* ys) {
  return Convolve(__func__, handle, Result::kY, {*x, *w, *op, *y}, {xs, ws, ys}, alpha, beta,
                  algorithm, workspace, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, FilterOf w,
                                           const void* ws, TensorOf y, const void* ys, OpOf op,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t bytes, const void* beta, TensorOf x, void* xs) {
  return Convolve(__func__, handle, Result::kX, {*x, *w, *op, *y}, {xs, ws, ys}, alpha, beta,
                  algorithm, workspace, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, TensorOf x,
                                             const void* xs, TensorOf y, const void* ys, OpOf op,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void* workspace, size_t bytes, const void* beta,
                                             FilterOf w, void* ws) {
  return Convolve(__func__, handle, Result::kW, {*x, *w, *op, *y}, {xs, ws, ys}, alpha, beta,
                  algorithm, workspace, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
