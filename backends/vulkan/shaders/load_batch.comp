// LoadBatch and LoadFloatBatch, with a channels-last result.
#version 450
#include "common.glsl"
#include "random.glsl"

layout(local_size_x = kThreads) in;
INT(3, kCount) INT(4, kExamples) INT(5, kChannels) INT(6, kHeight) INT(7, kWidth)
BOOL(8, kFlips) INT(9, kMostShift) BOOL(10, kBytes)
INT(11, kPartStart) INT(12, kPartSize)  // The elements of the data set that `part` holds.
READ(0, uint, part) READ(1, ivec2, labels) READ(2, ivec2, indices) READ(3, uvec2, step)
READ(4, int, first_row) READ(5, float, scaling) WRITE(0, float, y) WRITE(1, ivec2, y_labels)

void main() {
  const int index = Element(kCount);
  if (index < 0) return;
  const int channel = Remainder(index, kChannels);
  const int pixel = Remainder(Quotient(index, kChannels), kHeight * kWidth);
  const int row = Quotient(index, kChannels * kHeight * kWidth);
  const int example = clamp(indices[row].x, 0, kExamples - 1);
  if (channel == 0 && pixel == 0) y_labels[row] = labels[example];

  const uvec2 key = KeyOfStep(step[0]);
  const uint draw = 3 * (row + (kHasFirstRow ? first_row[0] : 0));
  ivec2 point = ivec2(Remainder(pixel, kWidth), Quotient(pixel, kWidth));
  if (kFlips && RandomBelow(key, draw, 2) == 1) point.x = kWidth - 1 - point.x;
  point.y += RandomBelow(key, draw + 1, 2 * kMostShift + 1) - kMostShift;
  point.x += RandomBelow(key, draw + 2, 2 * kMostShift + 1) - kMostShift;
  point = clamp(point, ivec2(0), ivec2(kWidth, kHeight) - 1);

  const int at = ((example * kChannels + channel) * kHeight + point.y) * kWidth + point.x - kPartStart;
  if (at < 0 || at >= kPartSize) return;
  const float value = kBytes ? bitfieldExtract(part[at >> 2], 8 * (at & 3), 8) : uintBitsToFloat(part[at]);
  y[index] = value * scaling[channel] + scaling[kChannels + channel];
}
