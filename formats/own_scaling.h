// Finds out whether a network scales its pixels itself.
#ifndef TINYRT_FORMATS_OWN_SCALING_H_
#define TINYRT_FORMATS_OWN_SCALING_H_

#include "formats/network.h"

namespace tinyrt {

// A Keras model with a Rescaling layer takes pixels from 0 to 255. If the network starts so, and
// its metadata has no scaling, this sets the one that hands it the pixels unchanged.
void RespectOwnScaling(Network& network);

}  // namespace tinyrt

#endif  // TINYRT_FORMATS_OWN_SCALING_H_
