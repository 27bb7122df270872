// Sums per channel, in two passes so that their order is fixed, and batch norm on top of them.
#ifndef TINYRT_BACKENDS_CUDA_KERNELS_CHANNELS_CUH_
#define TINYRT_BACKENDS_CUDA_KERNELS_CHANNELS_CUH_

#include "backends/cuda/kernels/common.cuh"

// NOLINTBEGIN(misc-definitions-in-headers,modernize-avoid-c-arrays)
namespace tinyrt::cuda {

// A warp reads 32 neighbouring channels of one row, which is one line of memory.
TINYRT_KERNEL(ChannelSums) {
  __shared__ float partial[2][kSumRows][kSumColumns];
  const int32_t channels = p.partials.channels;
  const auto channel = static_cast<int32_t>(blockIdx.x * kSumColumns + threadIdx.x);
  const auto slice = static_cast<int32_t>(blockIdx.y);
  float first = 0;
  float second = 0;
  if (channel < channels) {
    const float center = p.x != nullptr ? p.center[channel] : 0;
    for (int32_t row = slice * kSumRows + static_cast<int32_t>(threadIdx.y); row < p.partials.rows;
         row += p.partials.slices * kSumRows) {
      const float d = p.x != nullptr ? p.x[row * channels + channel] - center : 0;
      const float a = p.a != nullptr ? p.a[row * channels + channel] : d;
      first += a;
      second += a * d;
    }
  }
  partial[0][threadIdx.y][threadIdx.x] = first;
  partial[1][threadIdx.y][threadIdx.x] = second;
  __syncthreads();
  if (channel >= channels || threadIdx.y >= 2) return;
  float sum = 0;
  for (int32_t row = 0; row < kSumRows; ++row) sum += partial[threadIdx.y][row][threadIdx.x];
  p.partials.sums[(2 * slice + static_cast<int32_t>(threadIdx.y)) * channels + channel] = sum;
}

__device__ inline double Total(const Partials& partials, int32_t which, int32_t channel) {
  double total = 0;
  for (int32_t slice = 0; slice < partials.slices; ++slice) {
    total += partials.sums[(2 * slice + which) * partials.channels + channel];
  }
  return total;
}

TINYRT_KERNEL(FinishSums) {
  const int32_t c = ThreadIndex();
  if (c >= p.count) return;
  p.first[c] = static_cast<float>(Total(p.partials, 0, c));
  if (p.variance == nullptr) return;
  p.second[c] = static_cast<float>(Total(p.partials, 1, c)) / sqrtf(p.variance[c] + p.epsilon);
}

// The center is a sample of the channel, so the two moments are of one size and do not cancel.
TINYRT_KERNEL(FinishStatistics) {
  const int32_t c = ThreadIndex();
  if (c >= p.count) return;
  const double rows = p.partials.rows;
  const double shift = Total(p.partials, 0, c) / rows;
  const double spread = Total(p.partials, 1, c) / rows - shift * shift;
  const auto mean = static_cast<float>(p.center[c] + shift);
  const float variance = Rectify(static_cast<float>(spread));
  const float unbiased = rows > 1 ? static_cast<float>(variance * rows / (rows - 1)) : variance;
  p.mean[c] = mean;
  p.variance[c] = variance;
  p.new_mean[c] = p.keep * p.old_mean[c] + (1 - p.keep) * mean;
  p.new_variance[c] = p.keep * p.old_variance[c] + (1 - p.keep) * unbiased;
}

TINYRT_KERNEL(Normalise) {
  const int32_t i = ThreadIndex();
  if (i >= p.count) return;
  const int32_t c = i % p.norm.channels;
  const float slope = p.norm.scale[c] / sqrtf(p.norm.variance[c] + p.norm.epsilon);
  const float y = (p.norm.x[i] - p.norm.mean[c]) * slope + p.bias[c];
  p.y[i] = p.relu ? Rectify(y) : y;
}

TINYRT_KERNEL(NormaliseGrad) {
  const int32_t i = ThreadIndex();
  if (i >= p.count) return;
  const int32_t c = i % p.norm.channels;
  const float inverse = 1 / sqrtf(p.norm.variance[c] + p.norm.epsilon);
  const float normal = (p.norm.x[i] - p.norm.mean[c]) * inverse;
  p.dx[i] =
      p.norm.scale[c] * inverse * (p.dy[i] - p.feedback * (p.dbias[c] + normal * p.dscale[c]));
}

}  // namespace tinyrt::cuda
// NOLINTEND(misc-definitions-in-headers,modernize-avoid-c-arrays)

#endif  // TINYRT_BACKENDS_CUDA_KERNELS_CHANNELS_CUH_
