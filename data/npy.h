// NumPy's .npy format.
#ifndef TINYRT_DATA_NPY_H_
#define TINYRT_DATA_NPY_H_

#include "base/status.h"
#include "data/array.h"
#include "tinyrt/tensor.h"

namespace tinyrt::data {

// Reads the header. Fails with kUnsupported for pickled objects, records and the like.
absl::StatusOr<Array> OpenNpy(const File& file);

absl::StatusOr<Tensor> ReadNpy(File file);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_NPY_H_
