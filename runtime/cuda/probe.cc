#include "runtime/cuda/probe.h"

#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "runtime/files.h"
#include "runtime/platform.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

// CUresult values, from cuda.h.
constexpr int kStubLibrary = 34;
constexpr int kNoDevice = 100;
constexpr int kDriverMismatch = 803;
constexpr int kCompatNotSupported = 804;

constexpr int kOldestCuda = 12;
constexpr int kNewestCuda = 13;

Finding Found(std::string code, std::string message, std::string fix = "") {
  return {"cuda", std::move(code), std::move(message), std::move(fix)};
}

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

bool HasCard(const fs::path& root) {
  // WSL 2 shows no PCI card, only /dev/dxg, and has that for any maker's GPU.
  return absl::c_any_of(ListFolder(root / "sys/bus/pci/devices"), [](const fs::path& device) {
    return ReadSetting(device / "vendor") == "0x10de" &&
           ReadSetting(device / "class").starts_with("0x03");
  });
}

Finding NoGpu() { return Found("no_gpu", "this machine has no NVIDIA GPU"); }

Finding ExplainInitError(int error, const fs::path& driver, const fs::path& root) {
  const std::optional<std::string> visible = GetEnv("CUDA_VISIBLE_DEVICES");
  if (error == kStubLibrary) {
    return Found("driver_stub", Cat(driver.string(), " is the CUDA toolkit's stub, not a driver"),
                 "take the toolkit's \"stubs\" folder off LD_LIBRARY_PATH");
  }
  if (error == kNoDevice && visible) {
    return Found("devices_hidden",
                 Cat("CUDA_VISIBLE_DEVICES is ", Quote(*visible), ", which selects no GPU"),
                 "unset CUDA_VISIBLE_DEVICES");
  }
  if (error == kNoDevice) {
    if (!HasCard(root)) return NoGpu();
    return Found("driver_not_loaded", "there is an NVIDIA card, but the driver sees no device",
                 "run nvidia-smi; if it fails too, reboot, or reinstall NVIDIA's driver");
  }
  if (error == kDriverMismatch || error == kCompatNotSupported) {
    return Found(
        "driver_mismatch",
        Cat(driver.string(), " does not match the running kernel module (error ", error, ")"),
        "reboot, to finish the driver's update");
  }
  return Found("driver_error", Cat("the NVIDIA driver failed to start (cuInit gave ", error, ")"),
               "run nvidia-smi; if it fails too, reboot");
}

// The newest CUDA major that the driver runs, if it has a device.
std::variant<int, Finding> CheckDriver(const fs::path& root) {
  const absl::StatusOr<SharedLibrary> driver = SharedLibrary::Open("libcuda.so.1");
  if (!driver.ok()) {
    if (!HasCard(root)) return NoGpu();
    return Found("driver_missing",
                 Cat("there is an NVIDIA card, but no driver: ", MessageOf(driver.status())),
                 "install NVIDIA's driver from your distribution's packages, and reboot");
  }
  auto* init = driver->Find<int(unsigned)>("cuInit");
  auto* get_version = driver->Find<int(int*)>("cuDriverGetVersion");
  auto* get_count = driver->Find<int(int*)>("cuDeviceGetCount");
  if (init == nullptr || get_version == nullptr || get_count == nullptr) {
    return Found("library_unloadable", Cat(driver->path().string(), " is not NVIDIA's driver"),
                 "remove that file, or reinstall the driver");
  }
  int version = 0;
  int count = 0;
  int error = init(0);
  if (error == 0) error = get_version(&version);
  if (error == 0) error = get_count(&count);
  if (error == 0 && count == 0) error = kNoDevice;
  if (error != 0) return ExplainInitError(error, driver->path(), root);
  if (version / 1000 < kOldestCuda) {
    return Found("driver_too_old",
                 Cat("the NVIDIA driver runs CUDA up to ", version / 1000, ".", version % 1000 / 10,
                     ", and tinyrt needs ", kOldestCuda),
                 "install driver 525.60.13 or newer");
  }
  return version / 1000;
}

std::optional<fs::path> FindPlugin(int major) {
  for (const fs::path& folder : PluginFolders()) {
    const fs::path file = folder / Cat("libtinyrt_cuda", major, ".so");
    if (Exists(file)) return file;
  }
  return std::nullopt;
}

Finding ExplainNoPlugin(int driver_major) {
  if (driver_major < kNewestCuda && FindPlugin(kNewestCuda)) {
    return Found("driver_too_old",
                 Cat("the NVIDIA driver runs CUDA ", driver_major,
                     ", and this tinyrt has only the plugin for CUDA ", kNewestCuda),
                 Cat("install driver 580.65.06 or newer, or build tinyrt with the CUDA ",
                     driver_major, " toolkit"));
  }
  if (TINYRT_BUILT_CUDA_MAJOR == 0) {
    return Found("plugin_missing",
                 "the driver and the GPU work, but this tinyrt was built without CUDA",
                 "install the CUDA toolkit and cuDNN 9, and build tinyrt again");
  }
  const auto print = [](std::string* out, const fs::path& folder) { *out += folder.string(); };
  return Found("plugin_missing",
               Cat("libtinyrt_cuda", TINYRT_BUILT_CUDA_MAJOR, ".so was built, but is not in ",
                   absl::StrJoin(PluginFolders(), " or ", print)),
               "put it back, or add its folder to TINYRT_PLUGIN_PATH");
}

}  // namespace

void AddCuda(Inventory& inventory, const fs::path& root) {
  const std::variant<int, Finding> driver = CheckDriver(root);
  if (const auto* finding = std::get_if<Finding>(&driver)) {
    inventory.findings.push_back(*finding);
    return;
  }
  const int driver_major = std::get<int>(driver);
  for (int major = std::min(driver_major, kNewestCuda); major >= kOldestCuda; --major) {
    if (const std::optional<fs::path> plugin = FindPlugin(major)) {
      AddPlugin(*plugin, "cuda", inventory);
      return;
    }
  }
  inventory.findings.push_back(ExplainNoPlugin(driver_major));
}

}  // namespace tinyrt
