#include "tests/cuda/simulator/convolution.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

namespace cudasim {
namespace {

// Calls `visit` with `data` as a pointer to its elements.
template <typename Visit>
void WithType(cudnnDataType_t type, void* data, const Visit& visit) {
  if (type == CUDNN_DATA_FLOAT) visit(static_cast<float*>(data));
  if (type == CUDNN_DATA_HALF) visit(static_cast<__half*>(data));
  if (type == CUDNN_DATA_BFLOAT16) visit(static_cast<__nv_bfloat16*>(data));
}

// Adds the terms of one filter tap at one output pixel to whichever array is the result.
void AddTap(const Convolution& conv, float* xs, float* ws, float* ys) {
  const auto& [x, w, y] = conv.tensors;
  const int64_t channels = w.c;
  const int64_t outputs_per_group = w.n / (x.c / channels);
  for (int64_t k = 0; k < w.n; ++k) {
    float* in = xs + k / outputs_per_group * channels;
    float* filter = ws + w.Pixel(k, 0, 0);
    if (conv.result == Convolution::kY) {
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t c = 0; c < channels; ++c) sum += in[c] * filter[c];
      ys[k] += sum;
    } else if (const float dy = ys[k]; dy != 0) {
      float* target = conv.result == Convolution::kX ? in : filter;
      const float* other = conv.result == Convolution::kX ? filter : in;
      for (int64_t c = 0; c < channels; ++c) target[c] += dy * other[c];
    }
  }
}

}  // namespace

std::vector<float> Tensor::Load(const void* data) const {
  std::vector<float> values(size());
  WithType(type, const_cast<void*>(data),
           [&](auto* elements) { std::copy_n(elements, size(), values.begin()); });
  return values;
}

void Tensor::Store(const std::vector<float>& values, void* data) const {
  WithType(type, data, [&](auto* elements) { std::copy(values.begin(), values.end(), elements); });
}

bool Convolution::Consistent() const {
  const auto& [x, w, y] = tensors;
  const auto side = [&](size_t axis, int64_t input, int64_t size) {
    return 1 + (input + 2 * pad[axis] - ((size - 1) * dilation[axis] + 1)) / stride[axis];
  };
  return x.c % w.c == 0 && w.n % (x.c / w.c) == 0 && y.n == x.n && y.c == w.n &&
         y.h == side(0, x.h, w.h) && y.w == side(1, x.w, w.w) && x.type == w.type &&
         (y.is_virtual || y.type == x.type);
}

void Convolution::Run(std::array<std::vector<float>, 3>& arrays) const {
  const auto& [x, w, y] = tensors;
  for (int64_t tap = 0; tap < w.h * w.w; ++tap) {
    for (int64_t pixel = 0; pixel < y.n * y.h * y.w; ++pixel) {
      const int64_t row = pixel / y.w % y.h * stride[0] - pad[0] + tap / w.w * dilation[0];
      const int64_t column = pixel % y.w * stride[1] - pad[1] + tap % w.w * dilation[1];
      if (row < 0 || row >= x.h || column < 0 || column >= x.w) continue;
      AddTap(*this, arrays[kX].data() + x.Pixel(pixel / y.w / y.h, row, column),
             arrays[kW].data() + tap * w.c, arrays[kY].data() + pixel * y.c);
    }
  }
}

}  // namespace cudasim
