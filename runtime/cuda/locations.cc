#include "runtime/cuda/locations.h"

#include <set>
#include <string>

#include "absl/algorithm/container.h"
#include "runtime/cuda/system.h"
#include "runtime/files.h"
#include "runtime/platform.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

fs::path PathIn(const char* variable) { return GetEnv(variable).value_or(""); }

// The last by name comes first, which is usually the newest.
std::vector<fs::path> Starting(const fs::path& folder, const std::string& prefix) {
  std::vector<fs::path> entries =
      folder.is_absolute() ? ListFolder(folder) : std::vector<fs::path>();
  std::erase_if(entries, [&](const fs::path& entry) {
    return !entry.filename().string().starts_with(prefix);
  });
  absl::c_reverse(entries);
  return entries;
}

class Folders {
 public:
  void Add(const fs::path& folder, const std::string& origin) {
    if (!folder.is_absolute() || !Exists(folder)) return;
    const fs::path real = RealPath(folder);
    const bool decoy = real.filename() == "stubs" || real.filename() == "compat";
    if (!decoy && seen_.insert(real).second) list_.push_back({folder.lexically_normal(), origin});
  }

  void AddWheels(const fs::path& packages) {
    for (const fs::path& wheel : Starting(packages / "nvidia", "")) Add(wheel / "lib", "pip");
  }

  void AddPython(const fs::path& prefix) {
    for (const char* lib : {"lib", "lib64"}) {
      for (const fs::path& python : Starting(prefix / lib, "python3")) {
        for (const char* packages : {"site-packages", "dist-packages"})
          AddWheels(python / packages);
      }
    }
  }

  void AddToolkit(const fs::path& prefix, const std::string& origin) {
    for (const char* lib : {"lib64", "lib"}) Add(prefix / lib, origin);
    for (const fs::path& target : Starting(prefix / "targets", "")) Add(target / "lib", origin);
  }

  const std::vector<Place>& list() const { return list_; }

 private:
  std::set<fs::path> seen_;
  std::vector<Place> list_;
};

}  // namespace

std::vector<Place> CudaFolders(const std::vector<Place>& more) {
  if (const std::vector<fs::path> given = GetEnvPaths("TINYRT_CUDA_PATH"); !given.empty()) {
    std::vector<Place> folders;
    for (const fs::path& folder : given) folders.push_back({RealPath(folder), "TINYRT_CUDA_PATH"});
    return folders;
  }
  const fs::path root = SystemRoot();
  Folders folders;
  for (const char* active : {"VIRTUAL_ENV", "CONDA_PREFIX"}) folders.AddPython(PathIn(active));
  folders.AddToolkit(PathIn("CONDA_PREFIX"), "conda");
  for (const fs::path& folder : GetEnvPaths("LD_LIBRARY_PATH"))
    folders.Add(folder, "LD_LIBRARY_PATH");
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"})
    folders.AddToolkit(PathIn(variable), variable);
  folders.AddToolkit(root / "usr/local/cuda", "the toolkit");
  for (const char* parent : {"usr/local", "opt"}) {
    for (const fs::path& toolkit : Starting(root / parent, "cuda"))
      folders.AddToolkit(toolkit, "the toolkit");
  }
  for (const Place& place : more) folders.Add(root / place.path.relative_path(), place.origin);
  for (const Place& place : SystemFolders(root)) folders.Add(place.path, place.origin);

  for (const fs::path& packages : GetEnvPaths("PYTHONPATH")) folders.AddWheels(packages);
  for (const fs::path& bin : GetEnvPaths("PATH")) {
    if (Exists(bin / "python3")) folders.AddPython((bin / "..").lexically_normal());
  }
  folders.AddPython(PathIn("HOME") / ".local");
  for (const fs::path& version : Starting(PathIn("HOME") / ".pyenv/versions", ""))
    folders.AddPython(version);
  for (const char* prefix : {"usr/local", "usr"}) folders.AddPython(root / prefix);
  return folders.list();
}

}  // namespace tinyrt
