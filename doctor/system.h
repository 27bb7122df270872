// What /sys, /proc and /dev, or Device Manager, say about NVIDIA's hardware. Sandboxes hide these
// sources, so they never overrule a driver that works. They only explain one that fails.
#ifndef TINYRT_DOCTOR_SYSTEM_H_
#define TINYRT_DOCTOR_SYSTEM_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "doctor/chain.h"

namespace tinyrt {

// The root of a fake system for tests, if TINYRT_TEST_ROOT is set.
std::optional<std::filesystem::path> TestRoot();
// TestRoot() if it is set, and otherwise "/" or the drive that Windows is on.
std::filesystem::path SystemRoot();

// Whether the card with this PCI device id, in hex, is older than Turing.
bool IsBeforeTuring(const std::string& device_id);

struct System {
  struct Card {
    std::string address;
    std::string owner;  // The kernel driver that is bound to the card.
    bool before_turing;
    int problem = 0;  // Device Manager's problem code, or 0.
  };

  static System Read();

  // Whether anything here suggests an NVIDIA GPU.
  bool has_gpu() const { return !cards.empty() || has_nodes || wsl; }
  // Whether every card is older than Turing. CUDA 13 and drivers after 580 do not support those.
  bool has_only_old_cards() const;

  // Records in `chain` the card, kernel module and device nodes that are present. It never records
  // a failure.
  void Describe(Chain& chain) const;

  // `library_version` is the driver's, as "580.65.06", or empty.
  std::optional<Finding> ModuleFault(const std::string& library_version) const;
  std::optional<Finding> NodeFault() const;
  // Both explain the driver's `error`. LibraryFault() checks whether the loaded `library` is the
  // wrong copy of the driver; StartFault() is the fallback when no specific cause is found.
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
