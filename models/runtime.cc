#include "tinyrt/runtime.h"

#include <utility>

#include "backends/cpu/backend.h"
#include "models/ranks.h"
#include "runtime/context.h"

namespace tinyrt {
namespace {

const Profiler& ProfilerOf(const Context& context) {
  if (context.profiler() == nullptr)
    OrThrow(Invalid("set RuntimeOptions::profile to get a profile"));
  return *context.profiler();
}

}  // namespace

DeviceList ListDevices() { return SurveyDevices(cpu::Backend()); }

std::string_view Version() { return TINYRT_VERSION; }

Runtime::Runtime(RuntimeOptions options)
    : context_(OrThrow(Context::Create(std::move(options), cpu::Backend()))) {}

const DeviceInfo& Runtime::device() const { return context_->device().info(); }
int Runtime::threads() const { return context_->threads(); }
Precision Runtime::precision() const { return context_->device().precision(); }
int Runtime::rank() const {
  return context_->cluster() != nullptr ? context_->cluster()->ranks().rank : 0;
}
int Runtime::ranks() const {
  return context_->cluster() != nullptr ? context_->cluster()->ranks().count : 1;
}
bool Runtime::OnAnyRank(bool condition) const {
  return OrThrow(tinyrt::OnAnyRank(context_->cluster(), condition));
}
std::string Runtime::ProfileTable() const { return ProfilerOf(*context_).Table(); }
std::string Runtime::ProfileTrace() const { return ProfilerOf(*context_).ChromeTrace(); }

}  // namespace tinyrt
