// Brings a picture to a model's shape.
#include <algorithm>
#include <cmath>

#include "data/pictures/digit.h"
#include "data/pictures/picture.h"
#include "data/pictures/plane.h"

namespace tinyrt::data {
namespace {

uint8_t* Write(const Plane& plane, uint8_t* target) {
  for (const float value : plane.values)
    *target++ = static_cast<uint8_t>(std::lrint(std::clamp(value, 0.0F, 255.0F)));
  return target;
}

// The largest centred box in `whole` with the aspect ratio of `height` by `width`.
Box Middle(const Box& whole, int64_t height, int64_t width) {
  const auto fitted = [](int64_t wanted, int most) {
    return static_cast<int>(std::clamp<int64_t>(wanted, 1, most));
  };
  const int down = fitted(whole.width * height / width, whole.height);
  const int across = fitted(whole.height * width / height, whole.width);
  return {(whole.height - down) / 2, (whole.width - across) / 2, down, across};
}

}  // namespace

size_t DetailFor(const Shape& shape, Preprocess preprocess) {
  return static_cast<size_t>(preprocess == Preprocess::kDigit ? kDigitDetail
                                                              : 3 * std::max(shape[1], shape[2]));
}

std::optional<std::string> Prepare(const Picture& picture, const Shape& shape,
                                   Preprocess preprocess, uint8_t* target) {
  const auto channels = static_cast<size_t>(shape[0]);
  const auto height = static_cast<int>(shape[1]);
  const auto width = static_cast<int>(shape[2]);
  const Box whole = {0, 0, static_cast<int>(picture.height), static_cast<int>(picture.width)};
  const bool fits = whole.height == height && whole.width == width;
  const std::string size = Cat(width, "x", height);
  if (preprocess == Preprocess::kDigit &&
      !(fits && IsLaidOutAsDigit(Resize(picture, std::nullopt, whole, height, width)))) {
    const std::optional<Digit> digit = FindDigit(picture, height, width);
    if (!digit) return std::nullopt;
    for (size_t c = 0; c < channels; ++c) target = Write(digit->plane, target);
    return Cat(digit->was_dark ? "made light on dark, " : "",
               "parted from the paper, cropped and centred in ", size);
  }
  const bool crops = preprocess == Preprocess::kCrop;
  const Box part = crops ? Middle(whole, height, width) : whole;
  for (size_t c = 0; c < channels; ++c)
    target =
        Write(Resize(picture, channels == 1 ? std::nullopt : std::optional(c), part, height, width),
              target);
  return fits ? "taken as it is"
              : Cat(crops ? "cropped to its middle and " : "", "resized to ", size);
}

}  // namespace tinyrt::data
