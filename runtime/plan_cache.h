// The plans of one session or trainer, by the shapes of their inputs.
#ifndef TINYRT_RUNTIME_PLAN_CACHE_H_
#define TINYRT_RUNTIME_PLAN_CACHE_H_

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <span>

#include "runtime/context.h"
#include "runtime/graph.h"
#include "runtime/plan.h"

namespace tinyrt {

// Keeps the plans that were used last. They share one arena, so only one may run at a time.
class PlanCache {
 public:
  static constexpr size_t kCapacity = 8;

  // Makes the graph for inputs of these types.
  using GraphMaker = std::function<absl::StatusOr<Graph>(std::span<const TensorType>)>;

  PlanCache(std::shared_ptr<Context> context, GraphMaker make_graph);
  PlanCache(const PlanCache&) = delete;
  PlanCache& operator=(const PlanCache&) = delete;

  // Good until the next call.
  absl::StatusOr<Plan*> For(std::span<const Tensor> inputs);

 private:
  std::shared_ptr<Context> context_;
  GraphMaker make_graph_;
  Arena arena_;
  std::list<std::unique_ptr<Plan>> plans_;  // The last used comes first.
};

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_PLAN_CACHE_H_
