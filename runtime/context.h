// What stands behind a tinyrt::Runtime: the chosen device, the CPU, the log and the profiler.
#ifndef TINYRT_RUNTIME_CONTEXT_H_
#define TINYRT_RUNTIME_CONTEXT_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "runtime/cluster.h"
#include "runtime/device.h"
#include "runtime/profiler.h"
#include "runtime/registry.h"
#include "tinyrt/runtime.h"

namespace tinyrt {

class Context {
 public:
  // If the CPU backend binds its threads to some CPUs, `bound_cpus` is how many.
  static absl::StatusOr<std::shared_ptr<Context>> Create(RuntimeOptions options,
                                                         const Registry& registry,
                                                         std::optional<int> bound_cpus);

  const Device& device() const { return *current_; }
  const Device& cpu() const { return *cpu_; }
  // In order of preference.
  std::vector<const Device*> devices() const;

  // Calls `make`. If this is the first plan on a GPU that "auto" chose, and it fails, the CPU takes
  // over for good and `make` is called again. Once anything has run, nothing falls back.
  absl::Status MakePlan(const std::function<absl::Status()>& make);

  const Cluster* cluster() const { return cluster_; }  // Null for a process on its own.
  int threads() const { return options_.threads; }
  bool log_placement() const { return options_.log_device_placement; }
  void Log(std::string_view message) const { options_.log(message); }
  Profiler* profiler() const { return profiler_.get(); }  // Null unless profiling.

 private:
  // Ranks on different kinds of device would round differently, and drift apart.
  absl::Status AgreeOnDevice(const std::string& why_no_gpu, bool automatic);

  const Cluster* cluster_ = nullptr;
  RuntimeOptions options_;  // With every default filled in.
  std::shared_ptr<Device> cpu_;
  std::shared_ptr<Device> device_;
  std::atomic<const Device*> current_ = nullptr;  // One of those two.
  std::mutex trial_mutex_;
  bool on_trial_ = false;
  std::unique_ptr<Profiler> profiler_;
};

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_CONTEXT_H_
