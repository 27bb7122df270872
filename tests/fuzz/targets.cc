#include "tests/fuzz/targets.h"

#include <sstream>
#include <utility>

#include "absl/algorithm/container.h"
#include "models/data/idx.h"
#include "models/formats/checkpoint.h"
#include "models/formats/onnx.h"
#include "models/recipe.h"
#include "runtime/cuda/binary.h"

namespace tinyrt::test {
namespace {

// Whatever the shape rules accept, the kernels must survive.
void RunIfSmall(Network network) {
  std::vector<TensorType> types;
  for (const GraphInput& input : network.graph.inputs()) {
    absl::c_replace(types.emplace_back(input.declared).shape, kFreeAxis, int64_t{2});
  }
  const absl::StatusOr<Graph> fixed = FixShapes(network.graph, types);
  const auto large = [](const GraphValue& value) { return value.type->size() > 4096; };
  const auto wide = [](const Node& node) {
    return absl::c_any_of(node.attributes.ints("kernel_shape"),
                          [](int64_t size) { return size > 64; });
  };
  if (!fixed.ok() || absl::c_any_of(fixed->values(), large) || absl::c_any_of(fixed->nodes(), wide))
    return;
  std::vector<Tensor> inputs;
  for (const TensorType& type : types) inputs.emplace_back(type.dtype, type.shape);
  static const Runtime kRuntime({.device = "cpu", .threads = 1});
  Session(Internals::MakeModel(kRuntime, std::move(network))).Run(inputs);
}

}  // namespace

bool ParseAnyFile(std::string_view bytes) {
  if (absl::StatusOr<Network> network = ReadOnnx(bytes); network.ok()) {
    RunIfSmall(*std::move(network));
    return true;
  }
  std::istringstream stream{std::string(bytes)};
  return ParseBinary(stream).ok() || ReadCheckpoint(bytes).ok() || data::ParseIdx(bytes).ok() ||
         RecipeFromJson(std::string(bytes)).ok();
}

}  // namespace tinyrt::test
