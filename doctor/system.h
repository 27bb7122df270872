// What /sys, /proc and /dev, or Device Manager, say about NVIDIA's hardware. None of it is proof
// against a driver that works, since sandboxes hide these; it explains one that does not.
#ifndef TINYRT_DOCTOR_SYSTEM_H_
#define TINYRT_DOCTOR_SYSTEM_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "doctor/chain.h"

namespace tinyrt {

// A made-up system, if TINYRT_TEST_ROOT gives one.
std::optional<std::filesystem::path> TestRoot();
// That, or else "/" or the drive that Windows is on.
std::filesystem::path SystemRoot();

// By its PCI device id, in hex.
bool IsBeforeTuring(const std::string& device_id);

struct System {
  struct Card {
    std::string address;
    std::string owner;  // The kernel driver that has it.
    bool before_turing;
    int problem = 0;  // Device Manager's code.
  };

  static System Read();

  // Whether anything here suggests an NVIDIA GPU.
  bool has_gpu() const { return !cards.empty() || has_nodes || wsl; }
  // Whether every card is of those that CUDA 13, and drivers after 580, have dropped.
  bool has_only_old_cards() const;

  // Says what there is of the card, the module and the nodes, without judging.
  void Describe(Chain& chain) const;

  // `library_version` is the driver's, as "580.65.06", or empty.
  std::optional<Finding> ModuleFault(const std::string& library_version) const;
  std::optional<Finding> NodeFault() const;
  // These explain the driver's `error`: by the wrong `library` having been loaded, and otherwise.
  std::optional<Finding> LibraryFault(int error, const std::filesystem::path& library) const;
  Finding StartFault(int error) const;

  std::string InstallDriver() const;

  std::filesystem::path root;
  std::vector<Card> cards;
  std::string module_version;  // Empty if NVIDIA's module is not loaded.
  bool has_nodes = false;
  bool wsl = false;
  bool container = false;
};

}  // namespace tinyrt

#endif  // TINYRT_DOCTOR_SYSTEM_H_
