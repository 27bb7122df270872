#include "runtime/cuda/system.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runtime/cuda/advice.h"
#include "runtime/files.h"
#include "runtime/platform.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

// "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27..."
std::string ModuleVersion(const std::string& text) {
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (absl::ascii_isdigit(static_cast<unsigned char>(word[0])) && absl::StrContains(word, '.'))
      return std::string(word);
  }
  return "";
}

bool SecureBootIsOn(const fs::path& root) {
  return absl::c_any_of(ListFolder(root / "sys/firmware/efi/efivars"),
                        [](const fs::path& variable) {
                          return variable.filename().string().starts_with("SecureBoot-") &&
                                 ReadSetting(variable).ends_with('\1');
                        });
}

}  // namespace

fs::path SystemRoot() {
  const fs::path root = GetEnv("TINYRT_TEST_ROOT").value_or("");
  return root.is_absolute() ? root : "/";
}

System System::Read() {
  // PCI device ids rise with the generations, and Turing's start here.
  constexpr int64_t kFirstTuring = 0x1e00;
  System system;
  const fs::path& root = system.root = SystemRoot();
  for (const fs::path& device : ListFolder(root / "sys/bus/pci/devices")) {
    if (ReadSetting(device / "vendor") != "0x10de" ||
        !ReadSetting(device / "class").starts_with("0x03"))
      continue;
    std::error_code error;
    const int64_t id = std::strtol(ReadSetting(device / "device").c_str(), nullptr, 16);
    system.cards.push_back({device.filename().string(),
                            fs::read_symlink(device / "driver", error).filename().string(),
                            id > 0 && id < kFirstTuring});
  }
  system.module_version = ModuleVersion(ReadSetting(root / "proc/driver/nvidia/version"));
  system.has_nodes = Exists(root / "dev/nvidiactl");
  system.wsl = Exists(root / "dev/dxg");
  system.container = Exists(root / ".dockerenv") || Exists(root / "run/.containerenv") ||
                     Exists(root / "run/secrets/kubernetes.io") || Exists(root / ".singularity.d");
  return system;
}

bool System::has_only_old_cards() const {
  return !cards.empty() &&
         absl::c_all_of(cards, [](const Card& card) { return card.before_turing; });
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
                 InstallDriver(*this));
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

}  // namespace tinyrt
