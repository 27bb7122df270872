// The smoothed probabilities that cross-entropy aims for. A label that is no class gives NaN.
#version 450
#include "common.glsl"

layout(local_size_x = kThreads) in;
INT(0, kCount) INT(1, kClasses) FLOAT(2, kSmoothing)
READ(0, uvec2, labels) WRITE(0, float, y)

void main() {
  const int index = Element(kCount);
  if (index < 0) return;
  const uvec2 label = labels[Quotient(index, kClasses)];
  const float own = label.x == Remainder(index, kClasses) ? 1 - kSmoothing : 0;
  y[index] = label.y == 0 && label.x < kClasses ? kSmoothing / kClasses + own : NAN;
}
