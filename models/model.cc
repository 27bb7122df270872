#include "tinyrt/model.h"

#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "models/formats/checkpoint.h"
#include "models/formats/onnx.h"
#include "models/formats/safetensors.h"
#include "models/internals.h"
#include "runtime/files.h"
#include "runtime/plan_cache.h"

namespace tinyrt {
namespace {

absl::StatusOr<Network> ParseModel(std::string_view bytes) {
  if (!LooksLikeSafetensors(bytes)) return ReadOnnx(bytes);
  ASSIGN_OR_RETURN(Checkpoint checkpoint, ReadCheckpoint(bytes));
  return std::move(checkpoint.network);
}

Variable& FindWeight(const ModelState& state, const std::string& name) {
  for (const GraphValue& value : state.network.graph.values()) {
    if (value.kind == GraphValue::Kind::kVariable && value.name == name) return *value.storage;
  }
  throw Error(ErrorCode::kNotFound, Cat("the model has no weight named ", Quote(name)));
}

}  // namespace

Model::Model(std::shared_ptr<ModelState> state) : state_(std::move(state)) {}

Model Model::Load(const Runtime& runtime, const std::filesystem::path& path) {
  const std::string bytes = OrThrow(ReadFile(path, kMaxModelBytes));
  return Internals::MakeModel(runtime, OrThrow(About(path.string(), ParseModel(bytes))));
}

void Model::Save(const std::filesystem::path& path) const {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension != ".onnx" && extension != ".safetensors") {
    OrThrow(Invalid(path.string(), ": the name must end in .onnx or .safetensors"));
  }
  std::shared_lock lock(state_->weights_mutex);
  const std::string bytes =
      OrThrow(extension == ".onnx" ? WriteOnnx(state_->network, OnnxWeights::kInside)
                                   : WriteCheckpoint({state_->network, std::nullopt}));
  lock.unlock();
  OrThrow(ReplaceFile(path, bytes));
}

std::vector<InputInfo> Model::inputs() const {
  const Graph& graph = state_->network.graph;
  std::vector<InputInfo> inputs;
  for (const auto& [id, declared] : graph.inputs()) {
    inputs.push_back({graph.value(id).name, declared.dtype, declared.shape});
  }
  return inputs;
}

const Metadata& Model::metadata() const { return state_->network.metadata; }

std::vector<std::string> Model::weight_names() const {
  std::vector<std::string> names;
  for (const GraphValue& value : state_->network.graph.values()) {
    if (value.kind == GraphValue::Kind::kVariable) names.push_back(value.name);
  }
  return names;
}

Tensor Model::GetWeight(const std::string& name) const {
  const std::shared_lock lock(state_->weights_mutex);
  return OrThrow(FindWeight(*state_, name).Read());
}

void Model::SetWeight(const std::string& name, const Tensor& value) {
  const std::unique_lock lock(state_->weights_mutex);
  OrThrow(About(Cat("the weight ", Quote(name)), FindWeight(*state_, name).Write(value)));
}

struct Session::Impl {
  explicit Impl(const std::shared_ptr<ModelState>& state)
      : model(state), plans(state->context, [this](std::span<const TensorType> types) {
          return FixShapes(model->network.graph, types);
        }) {}

  std::shared_ptr<ModelState> model;
  PlanCache plans;
};

Session::Session(const Model& model) : impl_(std::make_unique<Impl>(Internals::StateOf(model))) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

std::vector<Tensor> Session::Run(const std::vector<Tensor>& inputs) {
  const std::shared_lock lock(impl_->model->weights_mutex);
  Plan* plan = OrThrow(impl_->plans.For(inputs));
  std::vector<Tensor> outputs = OrThrow(plan->AllocateOutputs());
  OrThrow(plan->Run(inputs, outputs));
  return outputs;
}

}  // namespace tinyrt
