// A chain of elementwise operations over a grid of six axes, reduced over some of them. See
// lower/formula.h.
#version 450
#include "common.glsl"
#include "pointwise.glsl"

layout(local_size_x = kThreads) in;

INT(0, kResults) INT(1, kTerms)
INT(2, kLanes)        // The threads that share one result's terms.
BOOL(3, kLanesFirst)  // Whether those are neighbours.
INT(4, kSlices)       // If over 1, each slice of the terms gives a result of its own.
INT(5, kReduction) FLOAT(6, kScale) INT(7, kOffset)

#define AXES(id, name)                                                        \
  INT(id, name##0) INT(id + 1, name##1) INT(id + 2, name##2)                  \
  INT(id + 3, name##3) INT(id + 4, name##4) INT(id + 5, name##5)              \
  int name[6] = int[](name##0, name##1, name##2, name##3, name##4, name##5);

// The size of an axis is in one of the first two, and the other has 1.
AXES(8, kKept) AXES(14, kReduced) AXES(20, kYStrides) AXES(26, kXStrides)

READ(0, float, x) WRITE(0, float, y)

int position[6];

int Offset(int strides[6]) {
  int offset = 0;
  UNROLLED(axis, 6) offset += position[axis] * strides[axis];
  return offset;
}

void MoveTo(int result, int term) {
  UNROLLED(i, 6) {
    const int axis = 5 - i;
    position[axis] = Remainder(result, kKept[axis]) + Remainder(term, kReduced[axis]);
    result = Quotient(result, kKept[axis]);
    term = Quotient(term, kReduced[axis]);
  }
}

// Defines the function Link`n`. A link whose constants are not given leaves the value as it is.
#define LINK(n, id)                                                                      \
  UINT(id, kOp##n) BOOL(id + 1, kReads##n) FLOAT(id + 2, kFactor##n)                     \
  BOOL(id + 3, kSwapped##n) BOOL(id + 4, kSlope##n) UINT(id + 5, kFunction##n)           \
  FLOAT(id + 6, kAlpha##n) FLOAT(id + 7, kBeta##n) AXES(id + 8, kStrides##n)             \
  READ(n, float, operand##n)                                                             \
  float Link##n(float a) {                                                               \
    const float b = kReads##n ? kFactor##n * operand##n[Offset(kStrides##n)] : kFactor##n; \
    if (kSlope##n) return a * SlopeAt(int(kFunction##n), kAlpha##n, kBeta##n, b);        \
    a = Combine(int(kOp##n), kSwapped##n ? b : a, kSwapped##n ? a : b);                  \
    return Activate(int(kFunction##n), kAlpha##n, kBeta##n, a);                          \
  }
LINK(1, 32) LINK(2, 46) LINK(3, 60) LINK(4, 74) LINK(5, 88)

shared float totals[kThreads];

void main() {
  if (IsSpare()) return;
  const int across = kThreads / kLanes;  // The results of one group.
  const int thread = int(gl_LocalInvocationID.x);
  const int lane = kLanesFirst ? Remainder(thread, kLanes) : Quotient(thread, across);
  const int slice = Remainder(Group(), kSlices);
  const int result = Quotient(Group(), kSlices) * across +
                     (kLanesFirst ? Quotient(thread, kLanes) : Remainder(thread, across));
  const int turns = (kTerms + kSlices * kLanes - 1) / (kSlices * kLanes);

  float total = kReduction == kAdd ? 0 : kReduction == kMax ? -INFINITY : INFINITY;
  for (int turn = 0; turn < turns; ++turn) {
    const int term = (slice * turns + turn) * kLanes + lane;
    if (result >= kResults || term >= kTerms) break;
    MoveTo(result, term);
    const float value = Link5(Link4(Link3(Link2(Link1(x[Offset(kXStrides)])))));
    total = kTerms == 1 ? value : Combine(kReduction, total, value);
  }
  // The lanes are folded in half until one is left. The order is fixed, so results repeat.
  for (int left = kLanes / 2; left > 0; left /= 2) {
    if (lane >= left && lane < 2 * left) totals[thread] = total;
    barrier();
    if (lane < left) total = Combine(kReduction, total, totals[thread + left * (kLanesFirst ? 1 : across)]);
  }
  if (result >= kResults || lane > 0) return;
  MoveTo(result, 0);
  y[kOffset + slice * kResults + Offset(kYStrides)] = kScale * total;
}
