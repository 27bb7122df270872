// Where people have CUDA's libraries.
#ifndef TINYRT_DOCTOR_LOCATIONS_H_
#define TINYRT_DOCTOR_LOCATIONS_H_

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "doctor/loader.h"

namespace tinyrt {

// The origin of a folder that was added to PATH after this process's shell had started.
inline constexpr const char* kNewerPath = "PATH in the registry";

// The folders of TINYRT_CUDA_PATH if that is set, and otherwise the usual ones, in the order that
// docs/troubleshooting.md gives.
std::vector<Place> CudaFolders(const std::vector<Place>& built_with = {});

// The rest is between locations.cc and its file for each system.

class FolderList {
 public:
  // Only if it exists and is new. Never "stubs" or "compat", and never a relative one.
  void Add(Place folder);
  const std::vector<Place>& list() const { return list_; }

 private:
  std::set<std::filesystem::path> seen_;
  std::vector<Place> list_;
};

std::filesystem::path PathIn(const char* variable);

// The last by name comes first, which is usually the newest.
std::vector<std::filesystem::path> Starting(const std::filesystem::path& folder,
                                            const std::string& prefix);

void AddUsualFolders(FolderList& folders, const std::vector<Place>& built_with);

// Those that the loader searches by itself, on the system at `root`.
std::vector<Place> SystemFolders(const std::filesystem::path& root);

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_LOCATIONS_H_
