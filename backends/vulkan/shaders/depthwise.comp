// A depthwise convolution, or its input gradient. A thread computes four channels of a run of pixels,
// so that it reads each weight once for all of them.
#version 450
#include "common.glsl"
#include "window.glsl"
#include "epilogue.glsl"

layout(local_size_x = kThreads) in;
INT(20, kPixels) INT(21, kRun) INT(22, kChannels) BOOL(23, kBackward)
READ(0, vec4, x) READ(1, vec4, weights)

void main() {
  const int quads = kChannels / 4;
  const int index = Element((kPixels + kRun - 1) / kRun * quads);
  if (index < 0) return;
  const int quad = Remainder(index, quads);
  const int first = Quotient(index, quads) * kRun;
  vec4 sums[kRun];
  UNROLLED(i, kRun) sums[i] = vec4(0);
  for (int tap = 0; tap < kTaps; ++tap) {
    const vec4 weight = weights[tap * quads + quad];
    UNROLLED(i, kRun) {
      const int pixel = min(first + i, kPixels - 1);
      const int source = kBackward ? ReaderOf(pixel, tap) : SourceOf(pixel, tap);
      const vec4 value = x[max(source, 0) * quads + quad];
      sums[i] += weight * (source < 0 ? vec4(0) : value);
    }
  }
  const Channels channels = ReadChannels(4 * quad, 4);
  UNROLLED(i, kRun) {
    if (first + i < kPixels) Finish(sums[i], channels, (first + i) * kChannels + 4 * quad, 4, true);
  }
}
