#include "doctor/system.h"

#include <cstdlib>

#include "absl/algorithm/container.h"
#include "base/platform.h"

namespace tinyrt {

std::optional<std::filesystem::path> TestRoot() {
  const std::filesystem::path root = GetEnv("TINYRT_TEST_ROOT").value_or("");
  return root.is_absolute() ? std::optional(root) : std::nullopt;
}

bool IsBeforeTuring(const std::string& device_id) {
  // PCI device ids increase with each GPU generation, and Turing's start here.
  constexpr int64_t kFirstTuring = 0x1e00;
  const int64_t id = std::strtol(device_id.c_str(), nullptr, 16);
  return id > 0 && id < kFirstTuring;
}

bool System::has_only_old_cards() const {
  return !cards.empty() &&
         absl::c_all_of(cards, [](const Card& card) { return card.before_turing; });
}

}  // namespace tinyrt
