#include "backends/cuda/descriptors.h"

#include <array>

namespace tinyrt::cuda {
namespace {

using Sizes = std::array<int, 4>;  // cuDNN lists N, C, H, W, whatever the layout.

Owned<cudnnTensorDescriptor_t> Images(const Sizes& sizes, const Log& log) {
  cudnnTensorDescriptor_t images = nullptr;
  TINYRT_CALL(cudnnCreateTensorDescriptor, &images);
  Owned<cudnnTensorDescriptor_t> owned = TINYRT_OWN(images, cudnnDestroyTensorDescriptor, log);
  TINYRT_CALL(cudnnSetTensor4dDescriptor, images, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, sizes[0],
              sizes[1], sizes[2], sizes[3]);
  return owned;
}

}  // namespace

ConvGeometry WithEvenPadding(ConvGeometry conv) {
  for (WindowAxis* axis : {&conv.window.y, &conv.window.x}) {
    if (axis->pad_before == axis->pad_after && axis->pad_before < axis->size) continue;
    axis->input += axis->pad_before + axis->pad_after;
    axis->pad_before = axis->pad_after = 0;
  }
  return conv;
}

Descriptors::Descriptors(const ConvGeometry& conv, bool allow_tf32, const Log& log) {
  const auto& [rows, columns] = conv.window;
  const auto batch = static_cast<int>(conv.batch);
  const auto inputs = static_cast<int>(conv.inputs);
  const auto outputs = static_cast<int>(conv.outputs);
  const auto groups = static_cast<int>(conv.groups);
  const Sizes output = {batch, outputs, rows.output, columns.output};
  x = Images({batch, inputs, rows.input, columns.input}, log);
  y = Images(output, log);

  cudnnFilterDescriptor_t filter = nullptr;
  TINYRT_CALL(cudnnCreateFilterDescriptor, &filter);
  w = TINYRT_OWN(filter, cudnnDestroyFilterDescriptor, log);
  TINYRT_CALL(cudnnSetFilter4dDescriptor, filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, outputs,
              inputs / groups, rows.size, columns.size);

  cudnnConvolutionDescriptor_t convolution = nullptr;
  TINYRT_CALL(cudnnCreateConvolutionDescriptor, &convolution);
  op = TINYRT_OWN(convolution, cudnnDestroyConvolutionDescriptor, log);
  TINYRT_CALL(cudnnSetConvolution2dDescriptor, convolution, rows.pad_before, columns.pad_before,
              rows.stride, columns.stride, rows.dilation, columns.dilation, CUDNN_CROSS_CORRELATION,
              CUDNN_DATA_FLOAT);
  TINYRT_CALL(cudnnSetConvolutionGroupCount, convolution, groups);
  // cuDNN's default is TF32 where the card has it, so true float32 has to be asked for.
  TINYRT_CALL(cudnnSetConvolutionMathType, convolution,
              allow_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);

  Sizes expected{};
  TINYRT_CALL(cudnnGetConvolution2dForwardOutputDim, convolution, x.get(), filter, expected.data(),
              &expected[1], &expected[2], &expected[3]);
  if (expected != output) {
    throw plugin::Failure(Cat("cuDNN expects an output of ", Ints(expected.begin(), expected.end()),
                              ", not ", Ints(output.begin(), output.end())));
  }
}

}  // namespace tinyrt::cuda
