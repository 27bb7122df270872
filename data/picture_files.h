// Decodes a data set's picture files.
#ifndef TINYRT_DATA_PICTURE_FILES_H_
#define TINYRT_DATA_PICTURE_FILES_H_

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "data/examples.h"

namespace tinyrt::data {

// Decodes `examples.files` into `examples.store`, and reports unusable files as skipped. Returns
// the indices of the usable ones. The first call fixes the free axes of
// `reading.options.picture_shape`.
absl::StatusOr<std::vector<int64_t>> DecodeFiles(Examples& examples, Reading& reading);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_PICTURE_FILES_H_
