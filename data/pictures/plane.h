// One channel of a picture, in floating point, and the filters that are used on it.
#ifndef TINYRT_DATA_PICTURES_PLANE_H_
#define TINYRT_DATA_PICTURES_PLANE_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "data/pictures/picture.h"

namespace tinyrt::data {

struct Box {
  int top = 0;
  int left = 0;
  int height = 0;
  int width = 0;

  int bottom() const { return top + height; }
  int right() const { return left + width; }
  int side() const { return height > width ? height : width; }
  // The smallest box around both.
  Box With(const Box& other) const;
};

struct Plane {
  Plane(int height, int width)
      : height(height),
        width(width),
        values(static_cast<size_t>(height) * static_cast<size_t>(width)) {}

  Box box() const { return {0, 0, height, width}; }
  size_t index(int y, int x) const {
    return static_cast<size_t>(y) * static_cast<size_t>(width) + static_cast<size_t>(x);
  }
  float& at(int y, int x) { return values[index(y, x)]; }
  float at(int y, int x) const { return values[index(y, x)]; }

  int height;
  int width;
  std::vector<float> values;
};

// A part of a picture at another size, through a triangle filter that widens when it shrinks.
// Without a channel it takes the brightness.
Plane Resize(const Picture& picture, std::optional<size_t> channel, const Box& part, int height,
             int width);
Plane Resize(const Plane& plane, const Box& part, int height, int width);

// Over the square that reaches `radius` from each pixel, as far as that is inside the plane.
Plane LocalMaximum(const Plane& plane, int radius);
Plane LocalMinimum(const Plane& plane, int radius);
Plane LocalMean(const Plane& plane, int radius);
Plane LocalMedian(const Plane& plane, int radius);  // Slow; for small planes.

// The value that `share` of the others are below. `values` must not be empty.
float Quantile(std::vector<float> values, double share);

// The level that best parts values of 0 to 255 into two classes (Otsu, 1979).
float OtsuThreshold(const Plane& plane);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_PICTURES_PLANE_H_
