// Formulas that several rules share.
#ifndef TINYRT_BACKENDS_VULKAN_LOWER_NORMALISE_H_
#define TINYRT_BACKENDS_VULKAN_LOWER_NORMALISE_H_

#include "backends/vulkan/lower/formula.h"

namespace tinyrt::vulkan {

// 1 / sqrt(variance + epsilon), for each of `count` variances.
Formula InverseDeviation(int64_t count, Buffer variance, float epsilon);

// The logarithm of the softmax along the middle of three axes. It has two links.
Formula LogSoftmax(Lowering& to, const Ints& sizes, Buffer x);

}  // namespace tinyrt::vulkan

#endif  // TINYRT_BACKENDS_VULKAN_LOWER_NORMALISE_H_
