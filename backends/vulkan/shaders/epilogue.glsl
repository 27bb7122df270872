// What a layer applies to its sums as it writes them. It takes the constants 14 to 19, and all
// buffers but the first two.
#include "pointwise.glsl"

BOOL(14, kScales) BOOL(15, kShifts) BOOL(16, kAddsResidual)
INT(17, kFunction) FLOAT(18, kAlpha) FLOAT(19, kBeta)

READ(2, float, scales) READ(3, float, shifts) READ(4, float, residual) WRITE(0, float, y)
READ(4, vec4, residual_quads) WRITE(0, vec4, y_quads)

// The scales and shifts of four channels.
struct Channels {
  vec4 scales;
  vec4 shifts;
};

Channels ReadChannels(int first, int count) {
  Channels channels = Channels(vec4(1), vec4(0));
  UNROLLED(i, 4) {
    if (kScales) channels.scales[i] = scales[first + min(i, count - 1)];
    if (kShifts) channels.shifts[i] = shifts[first + min(i, count - 1)];
  }
  return channels;
}

// Writes the first `count` sums to y[at] and on. `whole` promises that those are an aligned quad.
void Finish(vec4 sums, Channels channels, int at, int count, bool whole) {
  sums = sums * channels.scales + channels.shifts;
  if (whole && kAddsResidual) sums += residual_quads[at >> 2];
  UNROLLED(i, 4) {
    if (!whole && kAddsResidual && i < count) sums[i] += residual[at + i];
    sums[i] = Activate(kFunction, kAlpha, kBeta, sums[i]);
    if (!whole && i < count) y[at + i] = sums[i];
  }
  if (whole) y_quads[at >> 2] = sums;
}
