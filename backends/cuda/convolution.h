// One pass of a convolution on cuDNN, with its algorithm chosen.
//
// These are cuDNN's classic calls. They are deprecated, but work in every 9.x, and are far easier
// to get right without a GPU at hand than its graph API.
#ifndef TINYRT_BACKENDS_CUDA_CONVOLUTION_H_
#define TINYRT_BACKENDS_CUDA_CONVOLUTION_H_

#include <cstddef>

#include "backends/cuda/descriptors.h"
#include "backends/cuda/gpu.h"

namespace tinyrt::cuda {

enum class Pass { kForward, kInputGradient, kWeightGradient };

class Convolution {
 public:
  // `conv` must have even padding.
  Convolution(const Gpu& gpu, const ConvGeometry& conv, Pass pass);

  size_t workspace_bytes() const { return workspace_bytes_; }

  // (x, w) -> y; or (w, dy) -> dx; or (x, dy) -> dw.
  void Queue(const float* first, const float* second, float* result, void* workspace) const;

 private:
  template <typename Calls>
  void Choose(const Gpu& gpu, const Calls& calls);

  cudnnHandle_t dnn_;
  Pass pass_;
  Descriptors described_;
  int algorithm_ = 0;
  size_t workspace_bytes_ = 0;
};

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_CONVOLUTION_H_
