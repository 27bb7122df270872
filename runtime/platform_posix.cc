#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <thread>

#include "absl/strings/str_split.h"
#include "runtime/platform.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

fs::path RealPath(const link_map& map) {
  std::error_code error;
  // The loader gives the main program no name.
  const fs::path real = fs::canonical(*map.l_name == '\0' ? "/proc/self/exe" : map.l_name, error);
  return error ? fs::path(map.l_name) : real;
}

}  // namespace

std::optional<std::string> GetEnv(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::vector<fs::path> GetEnvPaths(const char* name) {
  const std::vector<std::string> entries =
      absl::StrSplit(GetEnv(name).value_or(""), ':', absl::SkipEmpty());
  return {entries.begin(), entries.end()};
}

int AffinityCpuCount() {
  std::array<cpu_set_t, 8> mask{};  // One cpu_set_t holds only 1024 CPUs.
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) {
    return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  }
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

uint64_t PhysicalMemory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) *
         static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

int64_t ProcessId() { return getpid(); }

void AdviseHugePages(void* data, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, data, bytes) != nullptr) {
    madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const fs::path& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return Fail(ErrorCode::kNotFound, dlerror());
  return SharedLibrary(handle);
}

void* SharedLibrary::FindSymbol(const char* name) const { return dlsym(handle_, name); }

fs::path SharedLibrary::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? RealPath(*map) : fs::path();
}

fs::path OwnFolder() {
  static const char kAnchor = 0;
  Dl_info info{};
  void* map = nullptr;
  if (dladdr1(&kAnchor, &info, &map, RTLD_DL_LINKMAP) == 0) return {};
  return RealPath(*static_cast<link_map*>(map)).parent_path();
}

}  // namespace tinyrt
