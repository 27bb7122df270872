// A stack of matrix products, which is also every convolution; see lower/product.h. A group computes
// one tile of a result. It brings a thin strip of each operand into shared memory at a time, from
// where each thread reads what it needs for the block of sums in its registers.
#version 450
#include "common.glsl"
#include "window.glsl"
#include "epilogue.glsl"

layout(local_size_x_id = 20) in;
INT(21, kThreadsAcross) INT(22, kThreadRows) INT(23, kThreadQuads) INT(24, kDepthQuads)
INT(25, kRows) INT(26, kColumns) INT(27, kDepth) INT(28, kStack) INT(29, kSlice) BOOL(30, kSideBySide)

const int kGroupThreads = int(gl_WorkGroupSize.x);
const int kThreadsDown = kGroupThreads / kThreadsAcross;
const int kTileRows = kThreadsDown * kThreadRows;
const int kTileQuads = kThreadsAcross * kThreadQuads;

const int kStrided = 0, kPatches = 1, kGradientPatches = 2;

// Defines Read`M`, which returns four neighbours in a row of an operand, and zeros beyond its edges.
#define MATRIX(M, index, id)                                                                        \
  INT(id, kKind##M) INT(id + 1, kRowStride##M) INT(id + 2, kColumnStride##M)                        \
  INT(id + 3, kStackStride##M) READ(index, float, floats##M) READ(index, vec4, quads##M)            \
  int Locate##M(int matrix, int row, int column) {                                                  \
    const int start = matrix * kStackStride##M;                                                     \
    if (kKind##M == kStrided) return start + row * kRowStride##M + column * kColumnStride##M;       \
    const int tap = Quotient(column, kColumnStride##M);                                             \
    const int pixel = kKind##M == kPatches ? SourceOf(row, tap) : ReaderOf(row, tap);               \
    return pixel < 0 ? -1 : start + pixel * kRowStride##M + Remainder(column, kColumnStride##M);    \
  }                                                                                                 \
  vec4 Read##M(int matrix, int row, int rows, int column, int columns, bool whole) {                \
    whole = whole && kRowStride##M % 4 == 0 && kStackStride##M % 4 == 0 &&                          \
            (kKind##M == kStrided ? kColumnStride##M == 1 : kColumnStride##M % 4 == 0);             \
    vec4 quad = vec4(0);                                                                            \
    UNROLLED(i, (whole ? 1 : 4)) {                                                                  \
      const int at = Locate##M(matrix, row, column + i);                                            \
      if (row >= rows || column + i >= columns || at < 0) continue;                                 \
      if (whole) quad = quads##M[at >> 2]; else quad[i] = floats##M[at];                            \
    }                                                                                               \
    return quad;                                                                                    \
  }
MATRIX(A, 0, 31)
MATRIX(B, 1, 35)

// A quad of `strip_a` runs along the depth, and one of `strip_b` along the columns.
shared vec4 strip_a[kDepthQuads * kTileRows];
shared vec4 strip_b[4 * kDepthQuads * kTileQuads];

// Neighbouring threads take quads that are neighbours in memory.
void ReadStrips(int matrix, int top, int left, int k, int end) {
  const int thread = int(gl_LocalInvocationID.x);
  for (int i = thread; i < kDepthQuads * kTileRows; i += kGroupThreads) {
    const int row = kRowStrideA == 1 ? Remainder(i, kTileRows) : Quotient(i, kDepthQuads);
    const int quad = kRowStrideA == 1 ? Quotient(i, kTileRows) : Remainder(i, kDepthQuads);
    strip_a[quad * kTileRows + row] = ReadA(matrix, top + row, kRows, k + 4 * quad, end, kDepth % 4 == 0);
  }
  for (int i = thread; i < 4 * kDepthQuads * kTileQuads; i += kGroupThreads) {
    const int row = kRowStrideB == 1 ? Remainder(i, 4 * kDepthQuads) : Quotient(i, kTileQuads);
    const int quad = kRowStrideB == 1 ? Quotient(i, 4 * kDepthQuads) : Remainder(i, kTileQuads);
    strip_b[row * kTileQuads + quad] = ReadB(matrix, k + row, end, left + 4 * quad, kColumns, kColumns % 4 == 0);
  }
}

void main() {
  if (IsSpare()) return;
  const int tiles_across = (kColumns + 4 * kTileQuads - 1) / (4 * kTileQuads);
  const int tiles_down = (kRows + kTileRows - 1) / kTileRows;
  const ivec2 tile = PointOf(Group(), ivec2(tiles_across, tiles_down));
  const int result = Quotient(Group(), tiles_across * tiles_down);  // Counts slices and matrices.
  const int matrix = Remainder(result, kStack);
  const int start = Quotient(result, kStack) * kSlice;
  const int end = min(start + kSlice, kDepth);
  const int top = tile.y * kTileRows;
  const int left = tile.x * 4 * kTileQuads;
  // A thread's rows and quads alternate with those of the other threads.
  const ivec2 thread = PointOf(int(gl_LocalInvocationID.x), ivec2(kThreadsAcross, kThreadsDown));

  vec4 sums[kThreadRows * kThreadQuads];
  UNROLLED(i, kThreadRows * kThreadQuads) sums[i] = vec4(0);
  [[dont_unroll]] for (int k = start; k < end; k += 4 * kDepthQuads) {
    ReadStrips(matrix, top, left, k, end);
    barrier();
    [[dont_unroll]] for (int quad = 0; quad < kDepthQuads; ++quad) {
      mat4 b[kThreadQuads];
      UNROLLED(j, kThreadQuads) {
        UNROLLED(i, 4) b[j][i] = strip_b[(4 * quad + i) * kTileQuads + j * kThreadsAcross + thread.x];
      }
      UNROLLED(i, kThreadRows) {
        const vec4 a = strip_a[quad * kTileRows + i * kThreadsDown + thread.y];
        UNROLLED(j, kThreadQuads) {
          UNROLLED(n, 4) sums[i * kThreadQuads + j] += a[n] * b[j][n];
        }
      }
    }
    barrier();
  }

  UNROLLED(j, kThreadQuads) {
    const int column = left + 4 * (j * kThreadsAcross + thread.x);
    if (column >= kColumns) continue;
    const int channel = kSideBySide ? matrix * kColumns + column : column;
    const Channels channels = ReadChannels(channel, kColumns - column);
    UNROLLED(i, kThreadRows) {
      const int row = top + i * kThreadsDown + thread.y;
      const int at = channel + (kSideBySide ? row * kStack : result * kRows + row) * kColumns;
      if (row < kRows) Finish(sums[i * kThreadQuads + j], channels, at, kColumns - column, kColumns % 4 == 0);
    }
  }
}
