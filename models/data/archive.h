// Takes files out of tar, zip and gzip archives, into memory. Nothing is ever written to the disk
// under a name that an archive gives.
#ifndef TINYRT_MODELS_DATA_ARCHIVE_H_
#define TINYRT_MODELS_DATA_ARCHIVE_H_

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "runtime/status.h"

namespace tinyrt::data {

// Contents by name.
using Files = std::map<std::string, std::string>;

// The entries whose last name is one of `wanted`, in whatever folder. Bytes that are only
// compressed, or not even that, count as one entry named `bare_name`.
absl::StatusOr<Files> Unpack(std::string_view bytes, const std::set<std::string>& wanted,
                             const std::string& bare_name = "");

}  // namespace tinyrt::data

#endif  // TINYRT_MODELS_DATA_ARCHIVE_H_
