// A depthwise convolution, or its input gradient. A thread computes four channels of a run of pixels in
// one row, so that it reads each weight, and each pixel that their windows share, only once.
#version 450
#include "common.glsl"
#include "window.glsl"
#include "epilogue.glsl"

layout(local_size_x = kThreads) in;
INT(20, kCount) INT(21, kRun) INT(22, kChannels) BOOL(23, kBackward)
READ(0, vec4, x) READ(1, vec4, weights)

const int kQuads = kChannels / 4;
// The gradient is a convolution of stride 1 with mirrored weights, over an x that is spread out with zeros.
const int kStep = kBackward ? 1 : kStrideX;
const int kSpan = (kRun - 1) * kStep + (kSizeX - 1) * kDilationX + 1;

vec4 Read(int image, ivec2 point, int quad) {
  const ivec2 size = kBackward ? kOutput : kInput;
  const ivec2 spread = kBackward ? kStride : ivec2(1);
  const ivec2 source = clamp(point / spread, ivec2(0), size - 1);
  const vec4 value = x[((image * size.y + source.y) * size.x + source.x) * kQuads + quad];
  return source * spread == point ? value : vec4(0);
}

void main() {
  const int index = Element(kCount);
  if (index < 0) return;
  const ivec2 size = kBackward ? kInput : kOutput;
  const ivec2 runs = ivec2((size.x + kRun - 1) / kRun, size.y);
  const int quad = Remainder(index, kQuads);
  const int image = Quotient(index, kQuads * runs.x * runs.y);
  const ivec2 first = PointOf(Quotient(index, kQuads), runs) * ivec2(kRun, 1);
  const ivec2 corner = kBackward ? first + kPadBefore - (kSize - 1) * kDilation : first * kStride - kPadBefore;

  vec4 sums[kRun];
  UNROLLED(i, kRun) sums[i] = vec4(0);
  [[dont_unroll]] for (int row = 0; row < kSizeY; ++row) {
    vec4 line[kSpan];
    UNROLLED(i, kSpan) line[i] = Read(image, corner + ivec2(i, row * kDilationY), quad);
    UNROLLED(column, kSizeX) {
      const int tap = row * kSizeX + column;
      const vec4 weight = weights[(kBackward ? kTaps - 1 - tap : tap) * kQuads + quad];
      UNROLLED(i, kRun) sums[i] += weight * line[i * kStep + column * kDilationX];
    }
  }
  const Channels channels = ReadChannels(4 * quad, 4);
  const int pixel = (image * size.y + first.y) * size.x + first.x;
  UNROLLED(i, kRun) {
    if (first.x + i < size.x) Finish(sums[i], channels, (pixel + i) * kChannels + 4 * quad, 4, true);
  }
}
