// Pools of channels-last images, and their gradients. A thread computes one element of the result.
#version 450
#include "common.glsl"
#include "window.glsl"

layout(local_size_x = kThreads) in;
INT(14, kPass) INT(15, kCount) INT(16, kChannels) BOOL(17, kCountsPadding)
READ(0, float, x) READ(1, int, winners) WRITE(0, float, y) WRITE(0, int, new_winners)

// kWinners finds the input pixel of each maximum, for kMaxGrad.
const int kMax = 0, kWinners = 1, kAverage = 2, kMaxGrad = 3, kAverageGrad = 4;

// The taps that the average of an output pixel divides by.
int Divisor(int pixel) {
  const ivec2 start = PointOf(pixel, kOutput) * kStride - kPadBefore;
  const ivec2 end = kCountsPadding ? kInput + kPadAfter : kInput;
  const ivec2 skipped = kCountsPadding ? ivec2(0) : (max(-start, 0) + kDilation - 1) / kDilation;
  const ivec2 taps = min((end - start + kDilation - 1) / kDilation, kSize) - skipped;
  return taps.x * taps.y;
}

void Forward(int index, int pixel, int channel) {
  float result = kPass == kAverage ? 0 : -INFINITY;
  int winner = -1;
  for (int tap = 0; tap < kTaps; ++tap) {
    const int source = SourceOf(pixel, tap);
    if (source < 0) continue;
    const float value = x[source * kChannels + channel];
    if (kPass == kAverage) {
      result += value;
    } else if (winner < 0 || isnan(value) || (!isnan(result) && value > result)) {
      result = value;
      winner = source;
    }
  }
  if (kPass == kWinners) new_winners[index] = winner;
  else y[index] = kPass == kAverage ? result / Divisor(pixel) : result;
}

// Each input pixel gathers from the windows that cover it, so no two threads write one place.
void Backward(int index, int pixel, int channel) {
  const ivec2 point = PointOf(pixel, kInput) + kPadBefore;
  const ivec2 first = max(point - (kSize - 1) * kDilation + kStride - 1, 0) / kStride;
  const ivec2 last = min(point / kStride, kOutput - 1);
  float sum = 0;
  for (ivec2 window = first; window.y <= last.y; ++window.y) {
    for (window.x = first.x; window.x <= last.x; ++window.x) {
      if ((point - window * kStride) % kDilation != ivec2(0)) continue;
      const int reader = PixelAt(window, pixel, kInput, kOutput);
      const int at = reader * kChannels + channel;
      if (kPass == kAverageGrad) sum += x[at] / Divisor(reader);
      else if (winners[at] == pixel) sum += x[at];
    }
  }
  y[index] = sum;
}

void main() {
  const int index = Element(kCount);
  if (index < 0) return;
  if (kPass < kMaxGrad) Forward(index, Quotient(index, kChannels), Remainder(index, kChannels));
  else Backward(index, Quotient(index, kChannels), Remainder(index, kChannels));
}
