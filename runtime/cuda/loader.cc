#include "runtime/cuda/loader.h"

#include <deque>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runtime/files.h"
#include "runtime/platform.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

// Windows looks beside the library and then on PATH, and ignores case.
std::optional<Place> WindowsFinds(const std::string& name, const fs::path& path) {
  std::vector<Place> folders = {{path.parent_path(), "its own folder"}};
  for (const fs::path& folder : GetEnvPaths("PATH")) folders.push_back({folder, "PATH"});
  for (const Place& folder : folders) {
    for (const fs::path& file : ListFolder(folder.path)) {
      if (absl::EqualsIgnoreCase(file.filename().string(), name)) return Place{file, folder.origin};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Place> OwnFolders(const Binary& binary, const fs::path& path) {
  const bool old_style = binary.runpath.empty();
  const std::string origin = path.parent_path().string();
  std::vector<Place> folders;
  for (const absl::string_view entry :
       absl::StrSplit(old_style ? binary.rpath : binary.runpath, ':', absl::SkipEmpty())) {
    folders.push_back({absl::StrReplaceAll(entry, {{"$ORIGIN", origin}, {"${ORIGIN}", origin}}),
                       old_style ? "RPATH" : "RUNPATH"});
  }
  return folders;
}

std::vector<Place> SystemFolders(const fs::path& root) {
  std::vector<Place> folders;
  // Each version of the cache ends in a table of zero-terminated strings, with the full paths.
  const std::string cache = ReadFile(root / "etc/ld.so.cache", 64 << 20).value_or("");
  std::set<absl::string_view> seen;
  for (const absl::string_view text : absl::StrSplit(cache, '\0')) {
    if (!absl::StartsWith(text, "/") || !absl::StrContains(text, ".so")) continue;
    const absl::string_view folder = text.substr(0, text.rfind('/'));
    if (!folder.empty() && seen.insert(folder).second) {
      folders.push_back({root / std::string(folder.substr(1)), "the loader's cache"});
    }
  }
  for (const char* folder :
       {"usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64", "lib64", "usr/lib"}) {
    folders.push_back({root / folder, "the system"});
  }
  return folders;
}

std::optional<Place> LoaderFinds(const std::string& name, const Binary& binary,
                                 const fs::path& path) {
  if (binary.windows) return WindowsFinds(name, path);
  std::vector<Place> folders;
  for (const fs::path& folder : GetEnvPaths("LD_LIBRARY_PATH"))
    folders.push_back({folder, "LD_LIBRARY_PATH"});
  // An RPATH comes before the variable, and a RUNPATH after it.
  const std::vector<Place> own = OwnFolders(binary, path);
  folders.insert(binary.runpath.empty() ? folders.begin() : folders.end(), own.begin(), own.end());
  for (const Place& folder : SystemFolders()) folders.push_back(folder);
  for (const Place& folder : folders) {
    const fs::path file = folder.path / name;
    if (Exists(file) && CodeOf(ReadBinary(file).status()) != ErrorCode::kUnsupported) {
      return Place{file.lexically_normal(), folder.origin};
    }
  }
  return std::nullopt;
}

std::optional<Gap> FindMissingDependency(const fs::path& path) {
  std::set<std::string> seen;
  for (const fs::path& loaded : LoadedLibraries()) seen.insert(loaded.filename().string());
  for (std::deque<fs::path> files = {path}; !files.empty(); files.pop_front()) {
    const Binary binary = ReadBinary(files.front()).value_or(Binary());
    for (const std::string& name : binary.needed) {
      if (!seen.insert(name).second) continue;
      const std::optional<Place> found = LoaderFinds(name, binary, files.front());
      if (!found) return Gap{name, files.front()};
      files.push_back(found->path);
    }
  }
  return std::nullopt;
}

}  // namespace tinyrt
