// Picture files, and their way to a model's input.
#ifndef TINYRT_DATA_PICTURES_PICTURE_H_
#define TINYRT_DATA_PICTURES_PICTURE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "tinyrt/model.h"

namespace tinyrt::data {

inline constexpr uint64_t kMaxPictureBytes = uint64_t{1} << 30;
inline constexpr uint64_t kMaxPixels = uint64_t{1} << 28;

// Nothing in a file of 16 bits says that its values fill only 10 or 12 of them. Scaled to bytes,
// such values stay at this level or below.
inline constexpr int kNearlyBlack = 16;
inline constexpr std::string_view kFewOfSixteenBits =
    "its 16-bit values use 12 bits or fewer, so it looks nearly black; scale them up to 65535";

// Lines from the top, of pixels with their channels side by side: grey or RGB, and perhaps alpha.
struct Picture {
  Picture() = default;
  Picture(size_t height, size_t width, size_t channels)
      : height(height), width(width), channels(channels), pixels(height * width * channels) {}

  uint8_t* at(size_t y, size_t x = 0) { return &pixels[(y * width + x) * channels]; }
  const uint8_t* at(size_t y, size_t x = 0) const { return &pixels[(y * width + x) * channels]; }

  size_t height = 0;
  size_t width = 0;
  size_t channels = 0;
  std::vector<uint8_t> pixels;
  bool sixteen_bits = false;  // Whether its file had that many for each value.
};

// "PNG", "WebP", "HEIC"... for a file that starts so. Empty if it is no picture that we know of.
std::string_view FormatOf(std::string_view bytes);

// Upright and opaque. A large JPEG may come smaller, down to `enough` pixels on its shorter side.
absl::StatusOr<Picture> Decode(std::string_view bytes, size_t enough = SIZE_MAX);

// Without its alpha channel: on white, or on black if it is itself drawn in white or light grey.
Picture MakeOpaque(Picture picture);

bool HasColour(const Picture& picture);

// See kFewOfSixteenBits.
bool UsesFewOfSixteenBits(const Picture& picture);

// The `enough` with which to decode for Prepare().
size_t DetailFor(const Shape& shape, Preprocess preprocess);

// Writes `picture` to `target` as `shape`, which is [1 or 3, height, width]. Returns what it did,
// in words, or nothing if it looked for a digit and the page is blank.
std::optional<std::string> Prepare(const Picture& picture, const Shape& shape,
                                   Preprocess preprocess, uint8_t* target);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_PICTURES_PICTURE_H_
