// Convolutions and pools over three spatial axes, as expansions into those over two. Each returns
// no values unless its input is [batch, channels, depth, height, width].
#ifndef TINYRT_OPS_VOLUMES_H_
#define TINYRT_OPS_VOLUMES_H_

#include <cstddef>

#include "ops/emitter.h"

namespace tinyrt {

inline constexpr size_t kVolumeRank = 5;

ValueIds ExpandVolumeConv(Emitter& e);
ValueIds ExpandVolumeInputGrad(Emitter& e);
ValueIds ExpandVolumePool(Emitter& e);

}  // namespace tinyrt

#endif  // TINYRT_OPS_VOLUMES_H_
