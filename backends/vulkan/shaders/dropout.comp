// RandomDropout.
#version 450
#include "common.glsl"
#include "random.glsl"

layout(local_size_x = kThreads) in;
INT(3, kCount) INT(4, kRowSize)
INT(5, kChannels)  // 1 unless x is channels-last.
UINT(6, kThreshold) FLOAT(7, kScale)
READ(0, float, x) READ(1, uvec2, step) READ(2, int, first_row) WRITE(0, float, y)

void main() {
  const int index = Element(kCount);
  if (index < 0) return;
  // The mask goes by an element's place in the plain layout.
  const int row = Quotient(index, kRowSize) + (kHasFirstRow ? first_row[0] : 0);
  const int place = Remainder(index, kChannels) * (kRowSize / kChannels) +
                    Quotient(Remainder(index, kRowSize), kChannels);
  y[index] = x[index] * (RandomBits(KeyOfStep(step[0]), row * kRowSize + place) >= kThreshold ? kScale : 0);
}
