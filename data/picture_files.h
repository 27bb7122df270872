// Decodes a data set's picture files.
#ifndef TINYRT_DATA_PICTURE_FILES_H_
#define TINYRT_DATA_PICTURE_FILES_H_

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "data/examples.h"

namespace tinyrt::data {

// Fills the store of `examples` from their files, and reports those that are skipped. Returns the
// indices of the others. The first call settles the free axes of the options' picture shape.
absl::StatusOr<std::vector<int64_t>> DecodeFiles(Examples& examples, Reading& reading);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_PICTURE_FILES_H_
