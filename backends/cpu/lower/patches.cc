#include "backends/cpu/lower/patches.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/kernels/product.h"

namespace tinyrt::cpu {
namespace {

int64_t Padded(const WindowAxis& axis) {
  return int64_t{axis.pad_before} + axis.input + axis.pad_after;
}

}  // namespace

bool SuitsTiles(const ConvGeometry& conv, int threads) {
  // A thread takes whole images, each as one product, which needs rows enough for a block. The
  // bound on an image keeps the offsets of a tile within 32 bits.
  constexpr int64_t kMaxImage = int64_t{1} << 22;
  const int64_t pixels = Padded(conv.window.y) * Padded(conv.window.x);
  return conv.groups == 1 && conv.weight_count() <= kMaxTiledWeights && conv.batch >= threads &&
         conv.window.output_pixels() >= 4 &&
         pixels <= kMaxImage / std::max(conv.inputs, conv.outputs);
}

Patches::Patches(const Window& window, int64_t channels)
    : window_(window),
      channels_(channels),
      line_(Padded(window.x) * channels),
      size_(Padded(window.y) * line_) {}

int32_t Patches::Corner(int32_t row, int32_t column) const {
  return static_cast<int32_t>(row * line_ * window_.y.stride +
                              column * channels_ * window_.x.stride);
}

std::vector<int32_t> Patches::Corners() const {
  std::vector<int32_t> corners;
  for (int32_t row = 0; row < window_.y.output; ++row) {
    for (int32_t column = 0; column < window_.x.output; ++column) {
      corners.push_back(Corner(row, column));
    }
  }
  return corners;
}

std::vector<int32_t> Patches::PooledCorners() const {
  std::vector<int32_t> corners;
  for (int32_t row = 0; row + 1 < window_.y.output; row += 2) {
    for (int32_t column = 0; column + 1 < window_.x.output; column += 2) {
      for (int32_t i = 0; i < 4; ++i) corners.push_back(Corner(row + i / 2, column + i % 2));
    }
  }
  return corners;
}

std::vector<int32_t> Patches::Taps() const {
  std::vector<int32_t> taps;
  for (int64_t i = 0; i < window_.y.size; ++i) {
    for (int64_t j = 0; j < window_.x.size; ++j) {
      const int64_t pixel = i * window_.y.dilation * line_ + j * window_.x.dilation * channels_;
      for (int64_t c = 0; c < channels_; ++c) taps.push_back(static_cast<int32_t>(pixel + c));
    }
  }
  return taps;
}

BufferId Patches::Pad(Lowering& to, const Value& value) const {
  const BufferId images = to.Read(value, Layout::kChannelsLast);
  if (size_ == value.size(1)) return images;
  const BufferId padded = to.NewBuffer(FloatBytes(RowsOf(value) * size_));
  to.Add({.rows = RowsOf(value),
          .reads = {Rows(images)},
          .writes = {Rows(padded)},
          .run = [*this](const Frame& f) {
            const auto& [rows, columns] = window_;
            const float* from = f.in(0);
            float* next = f.out();
            for (int64_t image = 0; image < f.rows; ++image) {
              next = std::fill_n(next, rows.pad_before * line_, 0.0F);
              for (int32_t y = 0; y < rows.input; ++y, from += columns.input * channels_) {
                next = std::fill_n(next, columns.pad_before * channels_, 0.0F);
                next = std::copy_n(from, columns.input * channels_, next);
                next = std::fill_n(next, columns.pad_after * channels_, 0.0F);
              }
              next = std::fill_n(next, rows.pad_after * line_, 0.0F);
            }
          }});
  return padded;
}

void Patches::Crop(const float* padded, float* image) const {
  padded += window_.y.pad_before * line_ + window_.x.pad_before * channels_;
  for (int32_t y = 0; y < window_.y.input; ++y, padded += line_) {
    image = std::copy_n(padded, window_.x.input * channels_, image);
  }
}

BufferId PackWeights(Lowering& to, const Value& weights, int64_t rows, int64_t columns,
                     const std::function<int64_t(int64_t, int64_t)>& index) {
  const int64_t width = Products().panel_width;
  std::vector<int32_t> order;
  for (int64_t first = 0; first < columns; first += width) {
    for (int64_t k = 0; k < rows; ++k) {
      for (int64_t n = first; n < first + width; ++n) {
        order.push_back(n < columns ? static_cast<int32_t>(index(k, n)) : -1);
      }
    }
  }
  const BufferId plain = to.Read(weights);
  const BufferId packed = to.NewDerived(plain, FloatBytes(std::ssize(order)));
  to.Gather(plain, std::move(order), packed);
  return packed;
}

void UnpackGradient(Lowering& to, const ConvGeometry& conv, BufferId sums, int64_t tap_stride,
                    int64_t output_stride, const Value& gradient) {
  std::vector<int32_t> order(static_cast<size_t>(conv.weight_count()));
  for (int64_t output = 0; output < conv.outputs; ++output) {
    for (int64_t tap = 0; tap < conv.inputs * conv.window.taps(); ++tap) {
      order[static_cast<size_t>(WeightIndex(conv, tap, output))] =
          static_cast<int32_t>(tap * tap_stride + output * output_stride);
    }
  }
  to.Gather(sums, std::move(order), to.Write(gradient));
}

}  // namespace tinyrt::cpu
