// Frees the batch of a graph that was exported with a fixed one.
#ifndef TINYRT_TRAIN_FREE_BATCH_H_
#define TINYRT_TRAIN_FREE_BATCH_H_

#include <cstdint>

#include "runtime/context.h"
#include "runtime/graph.h"

namespace tinyrt {

// A form of `source`, whose batch is fixed at `batch`, that takes any batch and shares its weights.
// Throws unless two batches run together give what each gives alone.
Graph FreeBatch(Context& context, const Graph& source, int64_t batch);

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_FREE_BATCH_H_
