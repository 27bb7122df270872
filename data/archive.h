// Takes the files out of tar, zip and gzip archives, into memory. Nothing is ever written to the
// disk under a name that an archive gives.
#ifndef TINYRT_DATA_ARCHIVE_H_
#define TINYRT_DATA_ARCHIVE_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "data/tree.h"

namespace tinyrt::data {

// Contents by the entry's path, with '/' between its parts.
using Files = std::map<std::string, Bytes>;

// By its first 262 bytes.
bool IsArchive(std::string_view start);

// Bytes that are only compressed, or not even that, count as one entry named `bare_name`. A
// link becomes a copy of what it leads to. An archive with an entry that leads out of it is
// refused. What its user should be told is added to `notes`.
absl::StatusOr<Files> Unpack(std::string_view bytes, const std::string& bare_name,
                             std::vector<std::string>& notes);

absl::StatusOr<Folder> OpenArchive(const File& file, std::vector<std::string>& notes);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_ARCHIVE_H_
