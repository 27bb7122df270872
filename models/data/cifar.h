// CIFAR-10's binary version: records of a label and 3 x 32 x 32 pixels.
#ifndef TINYRT_MODELS_DATA_CIFAR_H_
#define TINYRT_MODELS_DATA_CIFAR_H_

#include <filesystem>

#include "runtime/status.h"
#include "tinyrt/data.h"

namespace tinyrt::data {

// `path` is the folder that holds the batches, or an archive of it.
absl::StatusOr<Dataset> LoadCifar(const std::filesystem::path& path, Split split);

}  // namespace tinyrt::data

#endif  // TINYRT_MODELS_DATA_CIFAR_H_
