// Makes a drawing or a photo of one digit look as MNIST's do: light on black, with strokes of their
// weight, in a box of 20 pixels in 28, and with its centre of mass in the middle.
#ifndef TINYRT_DATA_PICTURES_DIGIT_H_
#define TINYRT_DATA_PICTURES_DIGIT_H_

#include <optional>

#include "data/pictures/picture.h"
#include "data/pictures/plane.h"

namespace tinyrt::data {

// Larger pictures are first shrunk to this many pixels a side.
inline constexpr int kDigitDetail = 768;

struct Digit {
  Plane plane;  // From 0 to 255.
  bool was_dark = false;
};

// Nothing if the page is blank.
std::optional<Digit> FindDigit(const Picture& picture, int height, int width);

// Whether it looks so already.
bool IsLaidOutAsDigit(const Plane& plane);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_PICTURES_DIGIT_H_
