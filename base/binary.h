// Reads what a shared library says about itself, ELF or PE, without loading it.
#ifndef TINYRT_BASE_BINARY_H_
#define TINYRT_BASE_BINARY_H_

#include <filesystem>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace tinyrt {

struct Binary {
  bool windows = false;
  std::string soname = {};  // For a DLL, the name that it was built under.
  std::vector<std::string> needed = {};
  std::string rpath = {};  // Lists of folders, as they are written.
  std::string runpath = {};
  std::vector<std::string> delayed = {};  // DLLs that are loaded at their first use.
  std::string version = {};               // As a DLL's properties show it, in three parts.
};

// The error says what the file is instead, as "it is empty". A good library for another kind of CPU
// is kUnsupported; the system's loader passes over those.
absl::StatusOr<Binary> ParseBinary(std::istream& file);
absl::StatusOr<Binary> ReadBinary(const std::filesystem::path& path);

// The few bytes after the first `text` in the first 256 MiB of a file.
std::optional<std::string> FindInFile(const std::filesystem::path& path, std::string_view text);

}  // namespace tinyrt

#endif  // TINYRT_BASE_BINARY_H_
