// The layers of convolutional networks. Images are [batch, channels, height, width].
//
//   GraphBuilder graph;
//   Value x = graph.Input("image", {kFreeAxis, 1, 28, 28});
//   x = MaxPool(Relu(Conv(x, 32, 3)), 2);
//   Model model = graph.Build(runtime, {Dense(Flatten(x), 10)});
//
// Layers are named in order, as "conv1", and their weights as "conv1.weight" and "conv1.bias".
// Weights start as PyTorch's do: uniform within 1 / sqrt(inputs per output).
#ifndef TINYRT_LAYERS_H_
#define TINYRT_LAYERS_H_

#include <cstdint>
#include <vector>

#include "tinyrt/builder.h"
#include "tinyrt/export.h"

namespace tinyrt {
inline namespace TINYRT_CXX_ABI {

struct ConvOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool bias = true;
};

struct DenseOptions {
  bool bias = true;
};

struct PoolOptions {
  int64_t stride = 0;  // 0 means the window's size.
  int64_t padding = 0;
};

TINYRT_API Value Conv(const Value& x, int64_t channels, int64_t size, ConvOptions options = {});
// With `size` equal to the stride, it enlarges the image by that factor.
TINYRT_API Value ConvTranspose(const Value& x, int64_t channels, int64_t size,
                               ConvOptions options = {});
TINYRT_API Value Dense(const Value& x, int64_t outputs, DenseOptions options = {});
TINYRT_API Value MatMul(const Value& a, const Value& b);

// Uses the batch's statistics in training, and their running averages otherwise.
TINYRT_API Value BatchNorm(const Value& x);
// Zeroes this share of the values in training, and does nothing otherwise.
TINYRT_API Value Dropout(const Value& x, float ratio);

TINYRT_API Value MaxPool(const Value& x, int64_t size, PoolOptions options = {});
TINYRT_API Value AveragePool(const Value& x, int64_t size, PoolOptions options = {});
TINYRT_API Value GlobalMaxPool(const Value& x);
TINYRT_API Value GlobalAveragePool(const Value& x);

TINYRT_API Value Upsample(const Value& x, int64_t factor);  // Repeats each pixel.
TINYRT_API Value Concat(const std::vector<Value>& values);  // Along the channels.

TINYRT_API Value Relu(const Value& x);
TINYRT_API Value Sigmoid(const Value& x);
TINYRT_API Value Softmax(const Value& x);  // Over the last axis.

TINYRT_API Value Flatten(const Value& x);  // Keeps the first axis.
// In `shape`, 0 keeps the input's size on that axis, and a single -1 is inferred from the element
// count.
TINYRT_API Value Reshape(const Value& x, const Shape& shape);

// These broadcast as NumPy does.
TINYRT_API Value operator+(const Value& a, const Value& b);
TINYRT_API Value operator-(const Value& a, const Value& b);
TINYRT_API Value operator*(const Value& a, const Value& b);
TINYRT_API Value operator/(const Value& a, const Value& b);
TINYRT_API Value operator*(const Value& a, float b);

}  // namespace TINYRT_CXX_ABI
}  // namespace tinyrt

#endif  // TINYRT_LAYERS_H_
