#include "runtime/cuda/driver.h"

#include <array>
#include <atomic>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "runtime/cuda/advice.h"
#include "runtime/cuda/loader.h"
#include "runtime/files.h"
#include "runtime/platform.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

// From cuda.h.
enum : int {
  kNotInitialized = 3,
  kStubLibrary = 34,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kSystemNotReady = 802,
  kDriverMismatch = 803,
  kCompatNotSupported = 804,
};
enum : int { kCapabilityMajor = 75, kCapabilityMinor = 76 };

std::string& Prohibition() {
  static auto* const kReason = new std::string;
  return *kReason;
}

Finding Forked() {
  return Found("forked", "this process was forked after its parent had started CUDA",
               "fork before the first Runtime is made, or exec in the child");
}

void FailForNoGpu(Chain& chain) {
  chain.Fail(Link::kCard, Found("no_gpu", "this machine has no NVIDIA GPU"));
}

void ExplainAbsence(const System& system, const std::string& loader_error, Chain& chain) {
  if (const std::optional<Place> found = LoaderFinds(kDriverName)) {
    const absl::Status header = ReadBinary(found->path).status();
    const std::string why = header.ok() ? loader_error : MessageOf(header);
    chain.Fail(Link::kDriver,
               FixedByDropping(
                   Found("library_unloadable", Cat("cannot load ", found->path.string(), ": ", why),
                         InstallDriver(system)),
                   found->path));
  } else if (!system.has_gpu()) {
    FailForNoGpu(chain);
  } else if (const std::optional<Finding> fault = system.NodeFault(); fault && system.container) {
    chain.Fail(Link::kNodes, *fault);
  } else if (system.container && system.has_nodes) {
    chain.Fail(Link::kDriver,
               Found("container_without_gpu",
                     Cat("this container has the GPU's device nodes but no ", kDriverName,
                         ", likely for want of the \"compute\" capability"),
                     "start it with --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility"));
  } else {
    chain.Fail(Link::kDriver, Found("driver_missing",
                                    Cat("there is ", system.wsl ? "a GPU" : "an NVIDIA card",
                                        ", but no driver: ", kDriverName, " was not found"),
                                    InstallDriver(system)));
  }
}

// Faults in which the wrong library was loaded.
std::optional<Finding> LibraryFault(const System& system, int error, const SharedLibrary& library) {
  const fs::path named = library.opened_path();
  const fs::path real = RealPath(named);
  if (error == kStubLibrary) {
    return FixedByDropping(
        Found("driver_stub", Cat(real.string(), " is the CUDA toolkit's stub, not a driver"),
              Cat("sudo rm ", ShellWord(named.string()), " && sudo ldconfig")),
        named);
  }
  const fs::path windows = system.root / "usr/lib/wsl/lib";
  if (system.wsl && Exists(windows / kDriverName) && RealPath(windows / kDriverName) != real) {
    return FixedByPrepending(
        Found("driver_shadowed",
              Cat("in WSL 2 the driver is in /usr/lib/wsl/lib, but ", real.string(), " hides it")),
        windows);
  }
  const std::string version = VersionInName(real);
  const bool differ = absl::StrContains(version, '.') && !system.module_version.empty() &&
                      version != system.module_version;
  if (error != kDriverMismatch && error != kCompatNotSupported && !differ) return std::nullopt;
  Finding finding = Found("driver_mismatch",
                          Cat(real.string(), " does not match the running kernel module ",
                              system.module_version, " (error ", error, ")"),
                          "sudo reboot, to finish the driver's update");
  if (!absl::StrContains(real.string(), "/compat/")) return finding;
  finding.fix = "remove the cuda-compat package";
  return FixedByDropping(finding, named);
}

Finding OtherFault(const System& system, int error) {
  const std::string message = Cat("the NVIDIA driver failed to start, with error ", error);
  if (error == kNotInitialized) return Forked();
  if (error == kSystemNotReady) {
    return Found("driver_error", message + ": this system needs Fabric Manager",
                 "sudo systemctl enable --now nvidia-fabricmanager");
  }
  if (system.wsl)
    return Found("driver_error", message,
                 "run wsl --shutdown in Windows, and update the driver there");
  const bool loaded = absl::StrContains(ReadSetting(system.root / "proc/modules"), "nvidia_uvm");
  return Found(
      "driver_error",
      Cat(message, ": likely nvidia_uvm is ", loaded ? "broken, as after sleep" : "not loaded"),
      Cat(loaded ? "sudo rmmod nvidia_uvm && " : "", "sudo modprobe nvidia_uvm; or reboot"));
}

void ExplainError(const System& system, int error, const SharedLibrary& library, Chain& chain) {
  const size_t before = chain.findings().size();
  const bool none_seen = error == kNoDevice || error == kInvalidDevice;
  if (const auto fault = LibraryFault(system, error, library)) chain.Fail(Link::kDriver, *fault);
  if (const auto fault = system.ModuleFault(VersionInName(RealPath(library.opened_path()))))
    chain.Fail(Link::kModule, *fault);
  if (const auto fault = system.NodeFault()) chain.Fail(Link::kNodes, *fault);
  if (const std::optional<std::string> visible = GetEnv("CUDA_VISIBLE_DEVICES");
      visible && none_seen) {
    const std::string is = visible->empty() ? "set but empty" : Quote(*visible);
    chain.Fail(Link::kVisibility,
               FixedBy(Found("devices_hidden",
                             Cat("CUDA_VISIBLE_DEVICES is ", is, ", which selects no GPU")),
                       "CUDA_VISIBLE_DEVICES", std::nullopt));
  }
  if (chain.findings().size() > before) return;
  if (!none_seen) {
    chain.Fail(Link::kDriver, OtherFault(system, error));
  } else if (system.cards.empty() && !system.has_nodes) {
    FailForNoGpu(chain);
  } else {
    chain.Fail(Link::kVisibility,
               Found("devices_hidden",
                     "the driver runs but offers no GPU: likely MIG is on with no instance",
                     "see nvidia-smi -L; create an instance, or sudo nvidia-smi -mig 0"));
  }
}

// Returns the driver's error, or 0.
int Start(const SharedLibrary& library, Driver& driver, std::vector<std::string>& names) {
  int error = 0;
  const auto call = [&]<typename... Arguments>(const char* name, Arguments... arguments) {
    constexpr int kNotFound = 500;
    auto* function = library.Find<int(Arguments...)>(name);
    if (error == 0) error = function != nullptr ? function(arguments...) : kNotFound;
  };
  int count = 0;
  call("cuInit", 0U);
  call("cuDriverGetVersion", &driver.version);
  call("cuDeviceGetCount", &count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    int major = 0;
    int minor = 0;
    std::array<char, 256> name{};
    call("cuDeviceGet", &device, ordinal);
    call("cuDeviceGetName", name.data(), int{name.size() - 1}, device);
    call("cuDeviceGetAttribute", &major, int{kCapabilityMajor}, device);
    call("cuDeviceGetAttribute", &minor, int{kCapabilityMinor}, device);
    names.emplace_back(name.data());
    if (10 * major + minor <= driver.capability) continue;
    driver.capability = 10 * major + minor;
    driver.gpu = name.data();
  }
  return error == 0 && count == 0 ? kNoDevice : error;
}

}  // namespace

std::string CudaVersionText(int version) { return Cat(version / 1000, ".", version % 1000 / 10); }

void ForbidDriver(const std::string& reason) { Prohibition() = reason; }

std::optional<Driver> CheckDriver(const System& system, Chain& chain) {
  static std::atomic<int64_t> started_by = 0;
  system.Describe(chain);
  if (!Prohibition().empty()) {
    chain.Fail(Link::kDriver,
               Found("driver_error", Prohibition(),
                     "reboot; if it happens again, see dmesg and reinstall the driver"));
    return std::nullopt;
  }
  if (started_by != 0 && started_by != ProcessId()) {
    chain.Fail(Link::kDriver, Forked());
    return std::nullopt;
  }
  // The loader would map a truncated file, and then crash on it.
  const std::optional<Place> found = LoaderFinds(kDriverName);
  const absl::Status header = found ? ReadBinary(found->path).status() : absl::OkStatus();
  const absl::StatusOr<SharedLibrary> library =
      header.ok() ? SharedLibrary::Open(kDriverName) : header;
  if (!library.ok()) {
    ExplainAbsence(system, MessageOf(library.status()), chain);
    return std::nullopt;
  }
  Driver driver;
  std::vector<std::string> names;
  if (const int error = Start(*library, driver, names); error != 0) {
    ExplainError(system, error, *library, chain);
    return std::nullopt;
  }
  started_by = ProcessId();
  for (const Link link : {Link::kCard, Link::kModule, Link::kNodes})
    chain.Skip(link, "not visible here, but the driver works");
  system.Describe(chain);
  chain.Pass(Link::kDriver, Cat(RealPath(library->opened_path()).string(), ", for CUDA up to ",
                                CudaVersionText(driver.version)));
  chain.Pass(Link::kVisibility, absl::StrJoin(names, ", "));
  return driver;
}

}  // namespace tinyrt
