#include "data/masks.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "data/formats.h"
#include "data/pictures/codecs.h"

namespace tinyrt::data {
namespace {

// The folder of pictures, or of masks, in `folder`.
const Folder* Inner(const Folder& folder, bool masks) {
  const auto found = std::ranges::find_if(folder.folders, [&](const Folder& inner) {
    return masks ? HasWord(inner.name(), {"masks", "mask"})
                 : HasWord(inner.name(), {"images", "image", "imgs"});
  });
  return found != folder.folders.end() && HoldsPictures(*found) ? &*found : nullptr;
}

// What a picture and its mask have in common: "cat" for cat.jpg, cat.png and cat_mask.png.
std::string KeyOf(const File& file) {
  const std::string stem =
      absl::AsciiStrToLower(std::filesystem::path(file.name()).stem().string());
  return std::string(absl::StripSuffix(absl::StripSuffix(stem, "_mask"), "-mask"));
}

absl::StatusOr<Examples> Pair(const Folder& pictures, const Folder& masks, Reading& reading) {
  std::map<std::string, File> unused;
  for (const File& mask : masks.files) {
    if (IsPicture(mask) && !unused.emplace(KeyOf(mask), mask).second)
      return BadFile(mask.path, " and ", unused[KeyOf(mask)].name(),
                     " are masks of the same picture");
  }
  Examples examples;
  for (const File& picture : pictures.files) {
    if (!IsPicture(picture)) continue;
    if (const auto mask = unused.extract(KeyOf(picture))) {
      examples.files.push_back(picture);
      examples.mask_files.push_back(mask.mapped());
    } else {
      reading.skipped.push_back({picture.path, Cat("it has no mask in ", masks.path)});
    }
  }
  if (examples.files.empty())
    return BadFile("no picture in ", pictures.path, " has a mask of the same name in ", masks.path);
  for (const auto& [key, mask] : unused)
    reading.skipped.push_back({mask.path, "it is the mask of no picture"});
  examples.labels.resize(examples.files.size());
  return examples;
}

// JPEG blurs a mask's values, so only black and white can be told apart in it.
uint32_t ValueOf(const uint8_t* pixel, size_t bytes, bool blurred) {
  if (blurred) return pixel[0] < 128 ? 0 : 255;
  if (bytes == 3 && (pixel[0] != pixel[1] || pixel[0] != pixel[2]))
    return kMaskColour | uint32_t{pixel[0]} << 16 | uint32_t{pixel[1]} << 8 | pixel[2];
  return bytes == 2 ? uint32_t{pixel[0]} << 8 | pixel[1] : pixel[0];
}

// Takes the nearest pixel, since values must not be mixed.
absl::StatusOr<std::vector<uint32_t>> ReadMask(const File& file, size_t height, size_t width) {
  ASSIGN_OR_RETURN(const Bytes bytes, file.Read(kMaxPictureBytes));
  const std::string_view format = FormatOf(*bytes);
  ASSIGN_OR_RETURN(const Picture mask, format == "PNG" ? DecodePngValues(*bytes) : Decode(*bytes));
  std::vector<uint32_t> values;
  for (size_t y = 0; y < height; ++y) {
    for (size_t x = 0; x < width; ++x) {
      const uint8_t* pixel =
          mask.at((2 * y + 1) * mask.height / (2 * height), (2 * x + 1) * mask.width / (2 * width));
      values.push_back(ValueOf(pixel, mask.channels, format == "JPEG"));
    }
  }
  return values;
}

// Writes each value's index in `known`, to which new ones are added.
absl::Status Encode(std::span<const uint32_t> values, std::vector<uint32_t>& known,
                    uint8_t* target) {
  size_t index = 0;
  for (const uint32_t value : values) {
    if (index >= known.size() || known[index] != value) {
      index = static_cast<size_t>(std::ranges::find(known, value) - known.begin());
      if (index == known.size()) known.push_back(value);
    }
    if (index >= kNoClass - 1) {
      return BadFile("the masks have over ", index,
                     " different values, so these cannot be classes. If they were "
                     "resized or smoothed, save them again with the nearest pixel");
    }
    *target++ = static_cast<uint8_t>(index);
  }
  return absl::OkStatus();
}

// Beside small numbers, 255 marks pixels without a class, as in Pascal VOC. In a mask of black and
// white, or of greys that are far apart, it is a class.
bool IsUnlabelled(uint32_t value, const std::vector<uint32_t>& all) {
  const auto small = [&](uint32_t other) {
    return other == kNoClass || other < 2 * all.size() + 32;
  };
  return value == kNoClass && all.size() > 2 && std::ranges::all_of(all, small);
}

std::string NameOf(uint32_t value) {
  return value < kMaskColour ? Cat(value) : absl::StrFormat("#%06x", value - kMaskColour);
}

}  // namespace

Parts MaskParts(const Folder& folder) {
  Parts parts;
  const auto add = [&](const Folder& pictures, const Folder& masks, Split split) {
    parts.push_back(
        {split, pictures.path, [&](Reading& reading) { return Pair(pictures, masks, reading); }});
  };
  const Folder* pictures = Inner(folder, false);
  const Folder* masks = Inner(folder, true);
  if (pictures != nullptr && masks != nullptr) {  // The splits may be inside both.
    for (const Folder& split : pictures->folders) {
      const auto same = std::ranges::find(masks->folders, split.name(), &Folder::name);
      if (same != masks->folders.end()) add(split, *same, SplitOf(split.name()));
    }
    if (parts.empty()) add(*pictures, *masks, Split::kUnsaid);
    return parts;
  }
  if (folder.folders.size() == 1) return MaskParts(folder.folders[0]);
  for (const Folder& split : folder.folders) {
    if (SplitOf(split.name()) != Split::kUnsaid && Inner(split, false) != nullptr &&
        Inner(split, true) != nullptr)
      add(*Inner(split, false), *Inner(split, true), SplitOf(split.name()));
  }
  return parts;
}

absl::Status DecodeMasks(Examples& examples, std::vector<int64_t>& usable, Reading& reading) {
  if (reading.options.preprocess == Preprocess::kCrop ||
      reading.options.preprocess == Preprocess::kDigit)
    return Invalid("pictures with masks can only be resized, and not cropped");
  const Shape& picture = examples.store.picture;
  examples.masks = Tensor(DType::kUint8, {examples.store.count, picture[1], picture[2]});
  uint8_t* const all = examples.masks.mutable_values<uint8_t>().data();
  std::mutex mutex;
  absl::Status status;
  std::map<int64_t, std::string> failures;
  ForEach(std::ssize(usable), reading.options.threads, [&](int64_t i) {
    const int64_t example = usable.begin()[i];
    const auto values = ReadMask(examples.mask_files.begin()[example],
                                 static_cast<size_t>(picture[1]), static_cast<size_t>(picture[2]));
    const std::lock_guard lock(mutex);
    if (values.ok()) {
      status.Update(Encode(*values, reading.mask_values, all + example * picture[1] * picture[2]));
    } else {
      failures[example] = MessageOf(values.status());
    }
  });
  for (const auto& [example, reason] : failures)
    reading.skipped.push_back({examples.mask_files.begin()[example].path, reason});
  std::erase_if(usable, [&](int64_t example) { return failures.contains(example); });
  if (usable.empty()) return BadFile("none of its masks can be read: ", failures.begin()->second);
  return status;
}

absl::Status StoreMasks(const Tensor& numbers, Examples& examples, Reading& reading) {
  const Shape& picture = examples.store.picture;
  if (numbers.shape() != Shape{examples.store.count, picture[1], picture[2]}) {
    return Invalid("there are ", examples.store.count, " images of ", picture[2], "x", picture[1],
                   ", but the masks have the shape ", numbers.shape());
  }
  std::vector<uint32_t> values;
  const Tensor reals = numbers.As(DType::kFloat32);
  for (const float number : reals.values<float>()) {
    if (!(number >= 0 && number < kMaskColour) || number != std::floor(number))
      return Invalid("a mask holds the numbers of classes, but these have ", number);
    values.push_back(static_cast<uint32_t>(number));
  }
  examples.labels.resize(static_cast<size_t>(examples.store.count));
  examples.masks = Tensor(DType::kUint8, numbers.shape());
  return Encode(values, reading.mask_values, examples.masks.mutable_values<uint8_t>().data());
}

std::vector<std::string> MaskClasses(Reading& reading) {
  std::vector<uint32_t> values = reading.mask_values;
  std::ranges::sort(values);
  std::vector<std::string> names;
  for (const uint32_t value : values) {
    if (IsUnlabelled(value, values)) {
      reading.notes.emplace_back("in the masks, 255 is taken to mark pixels without a class");
    } else {
      names.push_back(NameOf(value));
    }
  }
  return names;
}

absl::StatusOr<Tensor> NumberMasks(const Tensor& masks, const std::vector<int64_t>& examples,
                                   const Classes& classes, const Reading& reading) {
  std::vector<uint8_t> numbers;
  for (const uint32_t value : reading.mask_values) {
    const absl::StatusOr<int64_t> number = classes.NumberOf(NameOf(value));
    if (!number.ok() && value != kNoClass) return number.status();
    numbers.push_back(static_cast<uint8_t>(number.value_or(kNoClass)));
  }
  const Shape& shape = masks.shape();
  Tensor numbered(DType::kUint8, {std::ssize(examples), shape[1], shape[2]});
  auto next = numbered.mutable_values<uint8_t>().begin();
  for (const int64_t example : examples) {
    const auto first = masks.values<uint8_t>().begin() + example * shape[1] * shape[2];
    next = std::transform(first, first + shape[1] * shape[2], next,
                          [&](uint8_t index) { return numbers[index]; });
  }
  return numbered;
}

}  // namespace tinyrt::data
