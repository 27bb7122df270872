// What the system's loader would do, worked out from files alone.
#ifndef TINYRT_RUNTIME_CUDA_LOADER_H_
#define TINYRT_RUNTIME_CUDA_LOADER_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/cuda/binary.h"

namespace tinyrt {

// A file or a folder, and what led to it, such as "LD_LIBRARY_PATH".
struct Place {
  std::filesystem::path path;
  std::string origin;
};

// The folders that `binary`, which lies at `path`, names for itself.
std::vector<Place> OwnFolders(const Binary& binary, const std::filesystem::path& path);

// The folders of the loader's cache, then its defaults, of the system at `root`.
std::vector<Place> SystemFolders(const std::filesystem::path& root = "/");

// The copy of `name` that `binary` would get.
std::optional<Place> LoaderFinds(const std::string& name, const Binary& binary = {},
                                 const std::filesystem::path& path = {});

struct Gap {
  std::string name;
  std::filesystem::path needed_by;
};

// The first library that an ELF file needs, at any depth, that is neither loaded nor to be found.
std::optional<Gap> FindMissingDependency(const std::filesystem::path& path);

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_CUDA_LOADER_H_
