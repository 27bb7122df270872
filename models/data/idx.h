// IDX, the format of MNIST and its relatives.
#ifndef TINYRT_MODELS_DATA_IDX_H_
#define TINYRT_MODELS_DATA_IDX_H_

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "runtime/status.h"
#include "tinyrt/dataset.h"

namespace tinyrt::data {

// For a file, before and after it is unpacked.
inline constexpr uint64_t kMaxDataBytes = uint64_t{4} << 30;

// The uint8 array in an IDX file, which may be gzipped.
absl::StatusOr<Tensor> ParseIdx(std::string_view bytes);

// Pairs [examples, height, width] with [examples]. The names are for errors. The classes are named
// by their numbers, and there are ten unless the labels fill a longer range.
absl::StatusOr<Dataset> PairIdx(const Tensor& images, const std::string& images_name,
                                const Tensor& labels, const std::string& labels_name);

absl::StatusOr<Dataset> LoadIdx(const std::filesystem::path& images,
                                const std::filesystem::path& labels);

}  // namespace tinyrt::data

#endif  // TINYRT_MODELS_DATA_IDX_H_
