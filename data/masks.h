// The masks of a data set for segmentation, whose values stand for the classes.
#ifndef TINYRT_DATA_MASKS_H_
#define TINYRT_DATA_MASKS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "data/classes.h"
#include "data/examples.h"

namespace tinyrt::data {

// Marks a mask's value as a colour, 0xRRGGBB.
inline constexpr uint32_t kMaskColour = 1U << 24;

// Decodes `examples.mask_files` at the size of its pictures. An example whose mask cannot be read
// is removed from `usable`, and reported as skipped.
absl::Status DecodeMasks(Examples& examples, std::vector<int64_t>& usable, Reading& reading);

// Takes masks from an array of whole numbers.
absl::Status StoreMasks(const Tensor& numbers, Examples& examples, Reading& reading);

// The classes of all masks that were read, named by their values.
std::vector<std::string> MaskClasses(Reading& reading);

// The masks of some examples, with the numbers of their classes.
absl::StatusOr<Tensor> NumberMasks(const Tensor& masks, const std::vector<int64_t>& examples,
                                   const Classes& classes, const Reading& reading);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_MASKS_H_
