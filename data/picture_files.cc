#include "data/picture_files.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "absl/strings/strip.h"
#include "data/pictures/picture.h"

namespace tinyrt::data {
namespace {

// The number of pictures, sampled across the set, that decide its size and whether it has colour.
constexpr int64_t kLooks = 100;
// The pictures' commonest size is kept if a third of them have it and no side exceeds this.
// Otherwise they are resized to LoadOptions::usual_side.
constexpr int64_t kLargestOwnSide = 128;

constexpr int64_t kDigitSide = 28;

absl::StatusOr<Picture> DecodeFile(const File& file, size_t enough) {
  ASSIGN_OR_RETURN(const Bytes bytes, file.Read(kMaxPictureBytes));
  return About(file.path, Decode(*bytes, enough));
}

void SettleShape(const std::vector<File>& files, Reading& reading) {
  Shape& shape = reading.options.picture_shape;
  if (reading.options.preprocess == Preprocess::kDigit) {
    if (shape[0] == kFreeAxis) shape[0] = 1;
    std::ranges::replace(shape, kFreeAxis, kDigitSide);
  }
  if (std::ranges::count(shape, kFreeAxis) == 0) return;
  const int64_t usual = reading.options.usual_side;
  std::mutex mutex;
  std::map<Shape, int64_t> sizes = {{{usual, usual}, 0}};
  int64_t seen = 0;
  bool colour = false;
  const int64_t looks = std::min(kLooks, std::ssize(files));
  ForEach(looks, reading.options.threads, [&](int64_t look) {
    const absl::StatusOr<Picture> picture = DecodeFile(
        files[static_cast<size_t>(look * std::ssize(files) / looks)], kLargestOwnSide + 1);
    if (!picture.ok()) return;
    const bool coloured = HasColour(*picture);
    const std::lock_guard lock(mutex);
    ++sizes[{static_cast<int64_t>(picture->height), static_cast<int64_t>(picture->width)}];
    ++seen;
    colour = colour || coloured;
  });
  if (shape[0] == kFreeAxis) shape[0] = colour ? 3 : 1;
  if (shape[1] != kFreeAxis && shape[2] != kFreeAxis) return;
  const auto& [commonest, count] =
      *std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; });
  const bool keeps = 3 * count >= seen && std::ranges::max(commonest) <= kLargestOwnSide;
  for (size_t axis = 1; axis < 3; ++axis) {
    if (shape[axis] == kFreeAxis) shape[axis] = keeps ? commonest[axis - 1] : usual;
  }
  if (!keeps || count < seen) {
    reading.notes.push_back(
        Cat("the pictures are resized to ", shape[2], "x", shape[1], "; --image-size chooses"));
  }
}

// Adds a note if every sampled picture has 16 bits and is nearly black. One dark picture is normal,
// but if all are dark, the camera most likely recorded fewer bits.
void NoteFewBits(const std::vector<File>& files, Reading& reading) {
  constexpr size_t kSample = 10;
  for (size_t i = 0; i < kSample; ++i) {
    const absl::StatusOr<Picture> picture = DecodeFile(files[i * files.size() / kSample], 1);
    if (!picture.ok() || !UsesFewOfSixteenBits(*picture)) return;
  }
  reading.notes.push_back(Cat(files[0].path, ", like the others: ", kFewOfSixteenBits));
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> DecodeFiles(Examples& examples, Reading& reading) {
  SettleShape(examples.files, reading);
  NoteFewBits(examples.files, reading);
  const Shape& shape = reading.options.picture_shape;
  if (shape[0] != 1 && shape[0] != 3)
    return Invalid("pictures have 1 or 3 channels, not ", shape[0]);
  const auto fetch = [files = std::make_shared<const std::vector<File>>(examples.files), shape,
                      preprocess = reading.options.preprocess](int64_t example, uint8_t* target) {
    const File& file = (*files)[static_cast<size_t>(example)];
    const absl::StatusOr<Picture> picture = DecodeFile(file, DetailFor(shape, preprocess));
    if (!picture.ok() || Prepare(*picture, shape, preprocess, target)) return picture.status();
    return BadFile(file.path, ": it is blank");
  };
  examples.store = {shape, std::ssize(examples.files), fetch};
  const std::map<int64_t, absl::Status> failures =
      examples.store.Fill(reading.options.memory_bytes, reading.options);
  std::vector<int64_t> good;
  for (int64_t example = 0; example < examples.store.count; ++example) {
    if (!failures.contains(example)) good.push_back(example);
  }
  for (const auto& [example, status] : failures) {
    const std::string& path = examples.files[static_cast<size_t>(example)].path;
    reading.skipped.push_back(
        {path, std::string(absl::StripPrefix(status.message(), path + ": "))});
  }
  if (good.empty()) {
    return BadFile("none of its ", failures.size(), " pictures can be read. ",
                   MessageOf(failures.begin()->second));
  }
  return good;
}

}  // namespace tinyrt::data
