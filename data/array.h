// An array of any element type, as an IDX or a NumPy file holds it.
#ifndef TINYRT_DATA_ARRAY_H_
#define TINYRT_DATA_ARRAY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "data/examples.h"
#include "data/tree.h"

namespace tinyrt::data {

struct Array {
  // The bytes of all its elements. In floating point, where a header's lie cannot overflow.
  double bytes() const;
  int64_t rows() const { return shape.empty() ? 0 : shape[0]; }
  bool holds_text() const { return kind == 'S' || kind == 'U'; }

  // The elements of a row of the first axis, in C's order.
  absl::StatusOr<std::string> RowBytes(int64_t row) const;
  absl::StatusOr<std::vector<double>> Row(int64_t row) const;

  // One for each row: its text, its number, or the place of its 1 if it is one-hot.
  absl::StatusOr<std::vector<std::string>> Labels() const;

  // A large array that can be read by rows stays on the disk.
  absl::StatusOr<Store> Pictures(Reading& reading) const;

  File file;
  uint64_t start = 0;    // Of the elements, in the file...
  Tensor unpacked = {};  // ...unless these bytes hold them.
  Shape shape = {};
  char kind = 'u';  // NumPy's letter: b, u, i, f, or S or U for text.
  size_t width = 1;
  bool big_endian = false;
  bool fortran = false;
};

// Refuses counts that differ.
absl::StatusOr<Examples> PairArrays(const Array& images, const Array& labels, Reading& reading);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_ARRAY_H_
