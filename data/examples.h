// What the reader of each format hands to Load().
#ifndef TINYRT_DATA_EXAMPLES_H_
#define TINYRT_DATA_EXAMPLES_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "data/store.h"
#include "data/text.h"
#include "data/tree.h"
#include "tinyrt/data.h"

namespace tinyrt::data {

// The values that stand for black and for white in one channel of an array.
struct Range {
  double black = 0;
  double white = 255;
};

// The state of one call to Load(): its options, and the skipped files and notes to report.
struct Reading {
  LoadOptions options;
  std::vector<SkippedFile> skipped = {};
  std::vector<std::string> notes = {};
  // Ranges measured from the data. The first split that is read sets them, and the other reuses
  // them.
  std::optional<Range> sixteen_bits = {};
  std::vector<Range> standardised = {};  // One for each channel.
  // The values that masks have: numbers, or colours as in masks.h. A stored pixel is an index here.
  std::vector<uint32_t> mask_values = {};
};

struct Examples {
  std::vector<std::string> labels = {};       // Empty if the examples are unlabelled.
  std::vector<std::string> class_names = {};  // In order, if the data set lists its classes.
  Store store = {};                           // Filled, unless there are `files`.
  std::vector<File> files = {};               // Pictures, still to be decoded.
  std::vector<Split> splits = {};             // Each example's split, if a CSV column gives it.
  // For segmentation: each example's mask as a file, and then all masks as uint8 [examples, height,
  // width]. The labels are then all empty.
  std::vector<File> mask_files = {};
  Tensor masks = {};
};

// A part of a data set, usually one split, which is read only if it is needed. The Folder that it
// comes from must outlive it.
struct Part {
  Split split;
  std::string origin;
  std::function<absl::StatusOr<Examples>(Reading&)> read;
};
using Parts = std::vector<Part>;

// Examples as numbers of any type.
struct Rows {
  std::string origin;
  int64_t count = 0;
  // The shape of one example: flat, or [height, width] with optional channels first or last.
  Shape shape;
  std::function<absl::StatusOr<std::vector<double>>(int64_t)> read;
  std::function<std::string(int64_t)> place;  // Names a row in messages: "line 7".
  bool in_memory = true;
  bool sixteen_bits = false;  // Whether the values are stored as uint16.
};

// Works out the layout and the range of the values, and fills a store with them as bytes.
absl::StatusOr<Store> StoreRows(const Rows& rows, Reading& reading);

// Transposes the pictures of an EMNIST file, which stores them column by column. Only the file's
// name distinguishes EMNIST from MNIST.
void TurnEmnistUpright(const File& file, Store& store, Reading& reading);

// Whether `count` values make a square picture, grey or coloured, or one of the size that is asked
// for.
bool MakesAPicture(int64_t count, const LoadOptions& options);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_EXAMPLES_H_
