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
  // `rpath` and `runpath` are lists of folders, exactly as the ELF file has them.
  std::string rpath = {};
  std::string runpath = {};
  std::vector<std::string> delayed = {};  // DLLs that are loaded at their first use.
  std::string version = {};               // A DLL's file version, in three parts.
};

// On failure, the message says what is wrong with the file, such as "it is empty". A valid library
// for another kind of CPU gives kUnsupported, since the system's loader just skips such files.
absl::StatusOr<Binary> ParseBinary(std::istream& file);
absl::StatusOr<Binary> ReadBinary(const std::filesystem::path& path);

// Searches the first 256 MiB of a file for `text`, and returns up to 8 bytes that follow the first
// match. Nothing if there is no match.
std::optional<std::string> FindInFile(const std::filesystem::path& path, std::string_view text);

}  // namespace tinyrt

#endif  // TINYRT_BASE_BINARY_H_
