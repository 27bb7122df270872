// The arithmetic behind the stand-in for cuDNN.
#ifndef TINYRT_TESTS_CUDA_SIMULATOR_CONVOLUTION_H_
#define TINYRT_TESTS_CUDA_SIMULATOR_CONVOLUTION_H_

#include <cudnn.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace cudasim {

// Dense and channels-last.
struct Tensor {
  size_t size() const { return static_cast<size_t>(n * c * h * w); }
  size_t bytes() const { return size() * (type == CUDNN_DATA_FLOAT ? 4 : 2); }
  int64_t Pixel(int64_t image, int64_t y, int64_t x) const { return ((image * h + y) * w + x) * c; }

  std::vector<float> Load(const void* data) const;
  // Rounds to the nearest of its type.
  void Store(const std::vector<float>& values, void* data) const;

  int64_t id, n, c, h, w;
  cudnnDataType_t type;
  bool is_virtual;
};

struct Convolution {
  enum Operand : uint8_t { kX, kW, kY };

  bool Consistent() const;
  // Computes the operand `result` from the other two. Its array starts as zeros.
  void Run(std::array<std::vector<float>, 3>& arrays) const;

  Operand result;
  std::array<Tensor, 3> tensors;
  std::vector<int64_t> pad, stride, dilation;
};

}  // namespace cudasim

#endif  // TINYRT_TESTS_CUDA_SIMULATOR_CONVOLUTION_H_
