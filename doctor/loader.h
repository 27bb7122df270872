// What the system's loader would do, worked out from files alone.
#ifndef TINYRT_DOCTOR_LOADER_H_
#define TINYRT_DOCTOR_LOADER_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/binary.h"

namespace tinyrt {

// A file or a folder, and what led to it, such as "LD_LIBRARY_PATH".
struct Place {
  std::filesystem::path path;
  std::string origin;
  bool trusted = true;  // Else anyone may have put files there, and they are only looked at.
};

// The folders that `binary`, which lies at `path`, names for itself.
std::vector<Place> OwnFolders(const Binary& binary, const std::filesystem::path& path);

// The copy of `name` that `binary` would get.
std::optional<Place> LoaderFinds(const std::string& name, const Binary& binary = {},
                                 const std::filesystem::path& path = {});

struct Gap {
  std::string name;
  std::filesystem::path needed_by;
  std::string unfit = {};  // A copy that was passed over, and why.
};

// The first library that a file needs, at any depth, that is neither loaded nor to be found.
std::optional<Gap> FindMissingDependency(const std::filesystem::path& path);

// SharedLibrary::Open() does not search PATH on Windows. This loads what the file needs from there,
// or from `folders`, by its full path.
void PreloadDependencies(const std::filesystem::path& path, const std::vector<Place>& folders);

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_LOADER_H_
