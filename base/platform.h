// What the runtime asks of the operating system. The files named *_posix.cc and *_windows.cc
// answer.
#ifndef TINYRT_BASE_PLATFORM_H_
#define TINYRT_BASE_PLATFORM_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace tinyrt {

#ifdef _WIN32
inline constexpr bool kWindows = true;
#else
inline constexpr bool kWindows = false;
#endif

// Nothing when the variable is unset; an empty string when it is set to that.
std::optional<std::string> GetEnv(const char* name);

// The entries of a variable like PATH. Empty ones, which a shell takes for ".", are left out.
std::vector<std::filesystem::path> SplitPaths(const std::string& list);
inline std::vector<std::filesystem::path> GetEnvPaths(const char* name) {
  return SplitPaths(GetEnv(name).value_or(""));
}

// Where the user's programs keep what they can fetch again. Empty if there is no such place.
std::filesystem::path UserCacheFolder();

// While it lives, the C library takes this thread's text for UTF-8.
class Utf8Locale {
 public:
  Utf8Locale();
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale();  // NOLINT(performance-trivially-destructible): only on Windows.

 private:
  [[maybe_unused]] void* before_ = nullptr;
};

// The CPUs in this thread's affinity mask.
int AffinityCpuCount();
uint64_t PhysicalMemory();
int64_t ProcessId();

// Asks that a large block be backed by huge pages. Only a hint.
void AdviseHugePages(void* data, size_t bytes);

// A loaded shared library. It is never unloaded, since its threads and handlers may outlive us.
class SharedLibrary {
 public:
  // A bare file name is looked up by the system's loader, on Windows in System32 alone. The error
  // is the loader's own text.
  static absl::StatusOr<SharedLibrary> Open(const std::filesystem::path& path);

  // The same, but a function that it needs and that is missing fails only if it is called.
  static absl::StatusOr<SharedLibrary> OpenLazily(const std::filesystem::path& path);

  // Null when the library has no such function.
  template <typename Function>
  Function* Find(const char* name) const {
    return reinterpret_cast<Function*>(FindSymbol(name));
  }

  // The file that the loader took, by the name under which it found it.
  std::filesystem::path opened_path() const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* FindSymbol(const char* name) const;

  void* handle_;
};

// Those of this process, by the names under which they were found.
std::vector<std::filesystem::path> LoadedLibraries();

// Runs `work` in a child with no output. Returns how that went wrong, as "crashed with signal 11",
// or nothing if it did not or no child could be had. Windows cannot fork, so there the program is
// started again, and is the child when it gets to the call with this `name`.
std::string RunInChild(const std::string& name, std::chrono::seconds limit,
                       const std::function<void()>& work);
// Whether this process was started again like that, and is on its way to the call.
bool IsRestartedChild();

// The folder of the library or program that holds this code.
std::filesystem::path OwnFolder();

}  // namespace tinyrt

#endif  // TINYRT_BASE_PLATFORM_H_
