// Take and Resample, along the middle axis of [outer, length, inner].
#version 450
#include "common.glsl"

layout(local_size_x = kThreads) in;
INT(0, kCount) INT(1, kLength) INT(2, kInner) INT(3, kXLength) INT(4, kTaps)
BOOL(5, kResamples) BOOL(6, kHasThird)
// The third input is Resample's weights, or Take's fill.
READ(0, float, x) READ(1, int, sources) READ(2, float, third) WRITE(0, float, y)

void main() {
  const int index = Element(kCount);
  if (index < 0) return;
  const int line = Quotient(index, kLength * kInner) * kXLength * kInner + Remainder(index, kInner);
  const int first = Remainder(Quotient(index, kInner), kLength) * kTaps;
  float result = !kResamples && kHasThird ? third[0] : 0;
  for (int tap = first; tap < first + kTaps; ++tap) {
    if (sources[tap] < 0) continue;
    const float value = x[line + sources[tap] * kInner];
    result = kResamples ? result + third[tap] * value : value;
  }
  y[index] = result;
}
