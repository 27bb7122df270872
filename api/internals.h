// What stands behind the public handles, for the code of this folder.
#ifndef TINYRT_API_INTERNALS_H_
#define TINYRT_API_INTERNALS_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <utility>

#include "api/handles.h"
#include "formats/network.h"
#include "runtime/context.h"
#include "tinyrt/model.h"
#include "tinyrt/runtime.h"

namespace tinyrt {

// A shared mutex in which a waiting writer holds back new readers, which glibc's does not: busy
// sessions would starve a trainer.
class WeightsLock {
 public:
  std::shared_lock<std::shared_mutex> Read() {
    const std::lock_guard turn(turnstile_);
    return std::shared_lock(mutex_);
  }
  std::unique_lock<std::shared_mutex> Write() {
    const std::lock_guard turn(turnstile_);
    return std::unique_lock(mutex_);
  }

 private:
  std::mutex turnstile_;
  std::shared_mutex mutex_;
};

class ModelState {
 public:
  ModelState(std::shared_ptr<Context> context, Network network);

  // Throws if the model has none of that name.
  Variable& Weight(const std::string& name) const;

  // The graph, or if its file fixes another batch than this, a form of it that takes any and shares
  // its weights. The caller holds `weights`.
  absl::StatusOr<const Graph*> GraphForBatch(int64_t batch);

  const std::shared_ptr<Context> context;
  const Network network;
  WeightsLock weights;

 private:
  std::map<std::string, Variable*> by_name_;
  std::once_flag freed_;
  absl::StatusOr<Graph> any_batch_;
};

struct Internals {
  static Model MakeModel(std::shared_ptr<Context> context, Network network) {
    return Model(std::make_shared<ModelState>(std::move(context), std::move(network)));
  }
  static const std::shared_ptr<Context>& ContextOf(const Runtime& runtime) {
    return NotMoved(runtime.context_, "Runtime");
  }
  static const std::shared_ptr<ModelState>& StateOf(const Model& model) {
    return NotMoved(model.state_, "Model");
  }
};

}  // namespace tinyrt

#endif  // TINYRT_API_INTERNALS_H_
