#include "runtime/plan_cache.h"

#include <utility>
#include <vector>

namespace tinyrt {

PlanCache::PlanCache(std::shared_ptr<Context> context, GraphMaker make_graph)
    : context_(std::move(context)), make_graph_(std::move(make_graph)) {}

absl::StatusOr<Plan*> PlanCache::For(std::span<const Tensor> inputs) {
  for (auto plan = plans_.begin(); plan != plans_.end(); ++plan) {
    if (!(*plan)->Accepts(inputs)) continue;
    plans_.splice(plans_.begin(), plans_, plan);
    return plans_.front().get();
  }
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(TensorType::Of(input));
  ASSIGN_OR_RETURN(const Graph graph, make_graph_(types));
  if (plans_.size() == kCapacity) plans_.pop_back();
  RETURN_IF_ERROR(context_->MakePlan([&]() -> absl::Status {
    if (plans_.empty()) arena_ = {};  // A failed attempt may have left memory in it.
    ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan, Plan::Create(*context_, graph, arena_));
    plans_.push_front(std::move(plan));
    return absl::OkStatus();
  }));
  return plans_.front().get();
}

}  // namespace tinyrt
