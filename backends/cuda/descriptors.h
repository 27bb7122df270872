// A convolution in cuDNN's terms. Nothing here needs a device.
#ifndef TINYRT_BACKENDS_CUDA_DESCRIPTORS_H_
#define TINYRT_BACKENDS_CUDA_DESCRIPTORS_H_

#include "backends/cuda/check.h"
#include "plugin/geometry.h"

namespace tinyrt::cuda {

// cuDNN pads both sides alike, and some of its kernels no further than the window reaches. For any
// other padding, this is the same convolution over images that are padded already.
ConvGeometry WithEvenPadding(ConvGeometry conv);

// All channels-last, in float32.
struct Descriptors {
  // `conv` must have even padding. Checks that cuDNN expects the same output as we do.
  Descriptors(const ConvGeometry& conv, bool allow_tf32, const Log& log);

  Owned<cudnnTensorDescriptor_t> x;
  Owned<cudnnFilterDescriptor_t> w;
  Owned<cudnnConvolutionDescriptor_t> op;
  Owned<cudnnTensorDescriptor_t> y;
};

}  // namespace tinyrt::cuda

#endif  // TINYRT_BACKENDS_CUDA_DESCRIPTORS_H_
