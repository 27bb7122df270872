// An open device: the C++ face of a backend's table.
#ifndef TINYRT_RUNTIME_DEVICE_H_
#define TINYRT_RUNTIME_DEVICE_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/status.h"
#include "tinyrt/plugin.h"
#include "tinyrt/runtime.h"

namespace tinyrt {

class Device;

using LogSink = std::function<void(std::string_view)>;

// As tinyrt_device_options::all_reduce.
using Reducer = std::function<int(std::span<const tinyrt_sum>, void*, tinyrt_message*)>;

// One device of a loaded backend, not yet opened.
struct DeviceEntry {
  tinyrt_backend backend;  // Slots that the plugin's table is too short to have are null.
  int index = 0;
  DeviceInfo info;  // Without the description and the memory.
};

// These two keep their device open.
struct DeviceMemory {
  const Device* device = nullptr;
  std::shared_ptr<void> data;
  size_t bytes = 0;
};
struct Program {
  std::shared_ptr<void> handle;
  size_t workspace_bytes = 0;
};

// The status for what a slot returned.
absl::Status FromAbi(int code, const tinyrt_message& why);

// Calls a slot of a plugin's table whose last parameter is the message for a failure.
template <typename Slot, typename... Arguments>
absl::Status CallAbi(Slot slot, Arguments... arguments) {
  tinyrt_message why;
  why.text[0] = '\0';
  const int code = slot(arguments..., &why);
  return FromAbi(code, why);
}

class Device : public std::enable_shared_from_this<Device> {
 public:
  // `options` must have its defaults filled in.
  static absl::StatusOr<std::shared_ptr<Device>> Open(const DeviceEntry& entry,
                                                      const RuntimeOptions& options,
                                                      Reducer reducer = {});
  // Opens it, and closes it again.
  static absl::StatusOr<DeviceInfo> Try(const DeviceEntry& entry);

  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const DeviceInfo& info() const { return entry_.info; }
  // The precision that it was opened with if it has that, or else kFp32.
  Precision precision() const { return precision_; }
  // Whether it has memory of its own. If not, it computes on the host's, and never in a queue.
  bool has_memory() const { return entry_.backend.allocate != nullptr; }
  bool takes_composites() const {
    return (entry_.backend.features & TINYRT_FEATURE_COMPOSITE_OPS) != 0;
  }

  // The error's message is the reason alone.
  absl::Status Supports(const tinyrt_node& node) const;
  absl::StatusOr<Program> Compile(const tinyrt_graph& graph, const tinyrt_compiler& compiler) const;
  absl::Status Run(const Program& program, const tinyrt_call& call) const;

  absl::StatusOr<DeviceMemory> Allocate(size_t bytes) const;
  absl::Status Upload(void* target, const void* source, size_t bytes) const;
  absl::Status Download(void* target, const void* source, size_t bytes) const;

 private:
  Device(DeviceEntry entry, LogSink log);

  template <typename Slot, typename... Arguments>
  absl::Status Call(Slot slot, Arguments... arguments) const;

  DeviceEntry entry_;
  LogSink log_;
  Reducer reducer_;
  Precision precision_ = Precision::kFp32;
  void* handle_ = nullptr;
  bool opened_ = false;
};

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_DEVICE_H_
