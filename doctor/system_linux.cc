// What /sys, /proc and /dev say about NVIDIA's hardware.
#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <set>
#include <system_error>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/platform.h"
#include "doctor/advice.h"
#include "doctor/driver.h"
#include "doctor/system.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

// From cuda.h.
enum : int {
  kStubLibrary = 34,
  kSystemNotReady = 802,
  kDriverMismatch = 803,
  kCompatNotSupported = 804
};

// "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27..."
std::string ModuleVersion(const std::string& text) {
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (absl::ascii_isdigit(static_cast<unsigned char>(word[0])) && absl::StrContains(word, '.'))
      return std::string(word);
  }
  return "";
}

std::string GroupName(gid_t id) {
  group entry = {};
  group* found = nullptr;
  std::array<char, 1 << 14> room{};
  getgrgid_r(id, &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->gr_name : Cat(id);
}

struct Ownership {
  std::string user;
  std::string group;
  std::string mode;        // In octal.
  std::string own_groups;  // Of this process.
};

// The errno of opening a file to read and write, or 0.
int TryToOpen(const fs::path& path) {
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return errno;
  close(file);
  return 0;
}

Ownership OwnershipOf(const fs::path& path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  std::vector<gid_t> groups(static_cast<size_t>(std::max(0, getgroups(0, nullptr))));
  groups.resize(
      static_cast<size_t>(std::max(0, getgroups(static_cast<int>(groups.size()), groups.data()))));
  std::set<std::string> names = {GroupName(getegid())};
  for (const gid_t id : groups) names.insert(GroupName(id));
  return {status.st_uid == 0 ? "root" : Cat(status.st_uid), GroupName(status.st_gid),
          absl::StrFormat("%04o", status.st_mode & 07777), absl::StrJoin(names, ", ")};
}

bool SecureBootIsOn(const fs::path& root) {
  return absl::c_any_of(ListFolder(root / "sys/firmware/efi/efivars"),
                        [](const fs::path& variable) {
                          return variable.filename().string().starts_with("SecureBoot-") &&
                                 ReadSetting(variable).ends_with('\1');
                        });
}

}  // namespace

fs::path SystemRoot() { return TestRoot().value_or("/"); }

System System::Read() {
  System system;
  const fs::path& root = system.root = SystemRoot();
  for (const fs::path& device : ListFolder(root / "sys/bus/pci/devices")) {
    if (ReadSetting(device / "vendor") != "0x10de" ||
        !ReadSetting(device / "class").starts_with("0x03"))
      continue;
    std::error_code error;
    system.cards.push_back({device.filename().string(),
                            fs::read_symlink(device / "driver", error).filename().string(),
                            IsBeforeTuring(ReadSetting(device / "device"))});
  }
  system.module_version = ModuleVersion(ReadSetting(root / "proc/driver/nvidia/version"));
  system.has_nodes = Exists(root / "dev/nvidiactl");
  system.wsl = Exists(root / "dev/dxg");
  system.container = Exists(root / ".dockerenv") || Exists(root / "run/.containerenv") ||
                     Exists(root / "run/secrets/kubernetes.io") || Exists(root / ".singularity.d");
  return system;
}

void System::Describe(Chain& chain) const {
  if (wsl) {
    chain.Pass(Link::kCard, "WSL 2 lends Windows' GPUs through /dev/dxg");
    for (const Link link : {Link::kModule, Link::kNodes}) chain.Skip(link, "WSL 2 has none");
    return;
  }
  if (!cards.empty()) {
    chain.Pass(Link::kCard, "NVIDIA, at PCI " +
                                absl::StrJoin(cards, ", ", [](std::string* out, const Card& card) {
                                  *out += card.address;
                                }));
  }
  if (!module_version.empty()) chain.Pass(Link::kModule, "nvidia " + module_version);
  if (has_nodes) chain.Pass(Link::kNodes, "/dev/nvidiactl");
}

std::optional<Finding> System::ModuleFault(const std::string& library_version) const {
  if (cards.empty() ||
      absl::c_any_of(cards, [](const Card& card) { return card.owner == "nvidia"; }))
    return std::nullopt;
  const auto fault = [&](const std::string& why, const std::string& fix) {
    return Found(
        "driver_not_loaded",
        Cat("NVIDIA's kernel module does not have the card at ", cards[0].address, ": ", why), fix);
  };
  const std::string& owner = cards[0].owner;
  if (owner == "vfio-pci") {
    return fault("vfio-pci keeps it for a virtual machine", "take it off vfio-pci.ids, and reboot");
  }
  if (!owner.empty()) {
    return fault(Cat(owner, " has it"), Cat("echo ", ShellWord("blacklist " + owner),
                                            " | sudo tee /etc/modprobe.d/prefer-nvidia.conf; then "
                                            "rebuild the initramfs and reboot"));
  }
  if (has_only_old_cards() && std::atoi(library_version.c_str()) > 580) {
    return fault(Cat("driver ", library_version, " no longer supports cards before Turing"),
                 InstallDriver());
  }
  if (SecureBootIsOn(root)) {
    return fault("likely Secure Boot refuses it",
                 "enrol the module's key with mokutil --import, or turn Secure Boot off");
  }
  return fault(
      "it is not loaded",
      "sudo modprobe nvidia; if that fails, reinstall the driver for this kernel and reboot");
}

std::optional<Finding> System::NodeFault() const {
  if (container && !cards.empty() && !has_nodes) {
    return Found("container_without_gpu",
                 "the host has an NVIDIA card, but this container has no /dev/nvidiactl",
                 "start it with docker run --gpus all, or your engine's equivalent");
  }
  for (const char* name : {"nvidiactl", "nvidia0", "nvidia-uvm"}) {
    const fs::path node = root / "dev" / name;
    const int error = TryToOpen(node);
    if (error == EPERM && container) {
      return Found("container_without_gpu",
                   Cat("this container may no longer open /dev/", name,
                       ", likely since systemd reloaded its device rules"),
                   "restart the container; passing --device for each /dev/nvidia* prevents it");
    }
    if (error == EACCES || error == EPERM) {
      const Ownership owners = OwnershipOf(node);
      return Found(
          "device_permission",
          Cat("/dev/", name, " belongs to ", owners.user, ":", owners.group, " with mode ",
              owners.mode, ", and your groups are ", owners.own_groups),
          Cat("sudo usermod -aG ", ShellWord(owners.group), " \"$USER\"; then log in again"));
    }
  }
  return std::nullopt;
}

std::optional<Finding> System::LibraryFault(int error, const fs::path& library) const {
  const fs::path real = RealPath(library);
  if (error == kStubLibrary) {
    return FixedByDropping(
        Found("driver_stub", Cat(real.string(), " is the CUDA toolkit's stub, not a driver"),
              Cat("sudo rm ", ShellWord(library.string()), " && sudo ldconfig")),
        library);
  }
  const fs::path windows = root / "usr/lib/wsl/lib";
  if (wsl && Exists(windows / kDriverName) && RealPath(windows / kDriverName) != real) {
    return FixedByPrepending(
        Found("driver_shadowed",
              Cat("in WSL 2 the driver is in /usr/lib/wsl/lib, but ", real.string(), " hides it")),
        windows);
  }
  const std::string version = VersionInName(real);
  const bool differ =
      absl::StrContains(version, '.') && !module_version.empty() && version != module_version;
  if (error != kDriverMismatch && error != kCompatNotSupported && !differ) return std::nullopt;
  Finding finding = Found("driver_mismatch",
                          Cat(real.string(), " does not match the running kernel module ",
                              module_version, " (error ", error, ")"),
                          "sudo reboot, to finish the driver's update");
  if (!absl::StrContains(real.string(), "/compat/")) return finding;
  finding.fix = "remove the cuda-compat package";
  return FixedByDropping(finding, library);
}

Finding System::StartFault(int error) const {
  const std::string message = Cat("the NVIDIA driver failed to start, with error ", error);
  if (error == kSystemNotReady) {
    return Found("driver_error", message + ": this system needs Fabric Manager",
                 "sudo systemctl enable --now nvidia-fabricmanager");
  }
  if (wsl)
    return Found("driver_error", message,
                 "run wsl --shutdown in Windows, and update the driver there");
  const bool loaded = absl::StrContains(ReadSetting(root / "proc/modules"), "nvidia_uvm");
  return Found(
      "driver_error",
      Cat(message, ": likely nvidia_uvm is ", loaded ? "broken, as after sleep" : "not loaded"),
      Cat(loaded ? "sudo rmmod nvidia_uvm && " : "", "sudo modprobe nvidia_uvm; or reboot"));
}

std::string System::InstallDriver() const {
  if (wsl) return "install or update NVIDIA's driver in Windows, and never inside WSL";
  if (container)
    return "update NVIDIA's driver on the host, and start the container with --gpus all";
  const bool old = has_only_old_cards();
  const std::string release = Cat("\n", ReadSetting(root / "etc/os-release"));
  if (absl::StrContains(release, "\nID=ubuntu")) {
    return Cat("sudo ubuntu-drivers install", old ? " nvidia:580" : "", " && sudo reboot");
  }
  return Cat("install NVIDIA's driver ",
             old ? "580, the last for this card," : "580.65.06 or newer,", " and reboot");
}

}  // namespace tinyrt
