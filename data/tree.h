// Files and folders, on the disk or out of an archive, without the litter that systems leave in
// them.
#ifndef TINYRT_DATA_TREE_H_
#define TINYRT_DATA_TREE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace tinyrt::data {

// For what is held in memory whole: a file, or all that an archive unpacks to.
inline constexpr uint64_t kMaxDataBytes = uint64_t{4} << 30;
inline constexpr size_t kMaxFiles = 20'000'000;
inline constexpr int kMaxFolderDepth = 32;

using Bytes = std::shared_ptr<const std::string>;

struct File {
  std::string name() const;
  std::string extension() const;  // In lower case, with its dot.
  uint64_t size() const;          // 0 if it cannot be told.

  absl::StatusOr<Bytes> Read(uint64_t max_bytes = kMaxDataBytes) const;
  // Fewer than `count` at the file's end, or if it cannot be read.
  std::string ReadPart(uint64_t offset, size_t count) const;

  std::string path;          // For an archive's entry, the archive's path and then its own.
  Bytes contents = nullptr;  // Unless it is on the disk.
};

// Both lists are in natural order.
struct Folder {
  std::string name() const;
  void Sort();

  std::string path;
  std::vector<File> files = {};
  std::vector<Folder> folders = {};
  std::string failure = {};  // Why it could not be listed.
};

// Such as .DS_Store, ._cat.jpg, __MACOSX, .ipynb_checkpoints and Thumbs.db.
bool IsLitter(std::string_view name);

// Follows links, but not round in a circle.
absl::StatusOr<Folder> ListTree(const std::string& path, bool with_subfolders = true);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_TREE_H_
