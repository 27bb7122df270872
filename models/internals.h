// What stands behind the public handles, for the code of this folder.
#ifndef TINYRT_MODELS_INTERNALS_H_
#define TINYRT_MODELS_INTERNALS_H_

#include <memory>
#include <shared_mutex>
#include <utility>

#include "runtime/context.h"
#include "runtime/graph.h"
#include "tinyrt/model.h"
#include "tinyrt/runtime.h"

namespace tinyrt {

// What a model file holds.
struct Network {
  Graph graph;
  Metadata metadata;
};

struct ModelState {
  ModelState(std::shared_ptr<Context> context, Network network)
      : context(std::move(context)), network(std::move(network)) {}

  const std::shared_ptr<Context> context;
  const Network network;
  // Shared by whatever reads the weights, and held alone by a training step.
  std::shared_mutex weights_mutex;
};

struct Internals {
  static Model MakeModel(const Runtime& runtime, Network network) {
    return Model(std::make_shared<ModelState>(runtime.context_, std::move(network)));
  }
  static const std::shared_ptr<Context>& ContextOf(const Runtime& runtime) {
    return runtime.context_;
  }
  static const std::shared_ptr<ModelState>& StateOf(const Model& model) { return model.state_; }
};

}  // namespace tinyrt

#endif  // TINYRT_MODELS_INTERNALS_H_
