// Stands in for each of cuDNN's parts, and for cuBLASLt. The resolver only asks for their versions.
#include <cudnn.h>

#include "tests/cuda/simulator/core.h"

size_t cudnnGetVersion() { return cudasim::settings().cudnn_version; }
size_t cudnnGetCudartVersion() { return CUDART_VERSION; }
