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

// One call to Load(): what it was asked, and what it will have to say.
struct Reading {
  LoadOptions options;
  std::vector<SkippedFile> skipped = {};
  std::vector<std::string> notes = {};
  // Ranges that depend on the values. The first split to be read sets them for the other too.
  std::optional<Range> sixteen_bits = {};
  std::vector<Range> standardised = {};  // One for each channel.
};

struct Examples {
  std::vector<std::string> labels = {};       // Empty if they have none.
  std::vector<std::string> class_names = {};  // In order, if the set says which there are.
  Store store = {};                           // Filled, unless there are `files`.
  std::vector<File> files = {};               // Pictures, still to be decoded.
  std::vector<Split> splits = {};             // Of each, if a column of their table says so.
};

// A part of a data set, which is read only if it is needed. It refers to the Folder that it is
// from.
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
  Shape shape;  // Of one: flat, or [height, width], with any channels before or after those.
  std::function<absl::StatusOr<std::vector<double>>(int64_t)> read;
  std::function<std::string(int64_t)> place;  // "line 7"
  bool in_memory = true;
  bool sixteen_bits = false;  // Whether they are stored as unsigned numbers of that width.
};

// Works out the layout and the range of the values, and fills a store with them as bytes.
absl::StatusOr<Store> StoreRows(const Rows& rows, Reading& reading);

// EMNIST's files store each picture column by column. Only their names tell them from MNIST's.
void TurnEmnistUpright(const File& file, Store& store, Reading& reading);

// Whether `count` values make a square picture, grey or coloured, or one of the size that is asked
// for.
bool MakesAPicture(int64_t count, const LoadOptions& options);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_EXAMPLES_H_
