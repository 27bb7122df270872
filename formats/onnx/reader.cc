#include <utility>

#include "absl/strings/str_join.h"
#include "formats/onnx.h"
#include "formats/onnx/file.h"
#include "formats/onnx/tensor.h"
#include "formats/own_scaling.h"
#include "ops/registry.h"

namespace tinyrt {
namespace {

absl::Status CheckEdge(const char* role, const TensorInfo& edge) {
  if (SizeOf(edge.dtype) > 0) return absl::OkStatus();
  const auto number = static_cast<int64_t>(edge.dtype);
  return Unsupported("its ", role, " ", Quote(edge.name), " is ",
                     number == 0 ? "no tensor" : onnx::TypeName(number),
                     ", which is not supported");
}

absl::StatusOr<Graph> BuildGraph(const onnx::File& file,
                                 const std::map<std::string, Tensor>& given) {
  Graph graph;
  std::map<std::string, ValueId> ids;
  const std::set<std::string> weights = onnx::FindWeights(file);
  for (const auto& [name, tensor, initializer] : file.tensors) {
    ids[name] = weights.contains(name) ? graph.AddVariable(name, std::make_shared<Variable>(tensor))
                                       : graph.AddConstant(name, tensor);
  }
  for (const auto& [name, dtype, shape] : file.inputs) {
    const TensorType type = {dtype, shape};
    if (const auto weight = given.find(name); weight == given.end()) {
      ASSIGN_OR_RETURN(ids[name], graph.AddInput(name, type));
    } else if (type.Admits(TensorType::Of(weight->second))) {
      ids[name] = graph.AddVariable(name, std::make_shared<Variable>(weight->second));
    } else {
      return BadFile(Quote(name), " is not ", type.ToString());
    }
  }
  // Omitted optional inputs all read one empty constant. Give it a name that no node's output has.
  std::string left_out = "left_out";
  for (const onnx::FileNode& node : file.nodes) {
    for (const std::string& name : node.outputs) {
      if (name.starts_with(left_out)) left_out = name + "_";
    }
  }
  const ValueId nothing = graph.AddConstant(left_out, Tensor());
  for (const onnx::FileNode& node : file.nodes) {
    ValueIds inputs;
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? nothing : ids.at(name));
    ASSIGN_OR_RETURN(
        const ValueIds outputs,
        graph.Record({node.name, &GetOp(node.type), node.attributes, inputs}, node.outputs));
    for (size_t i = 0; i < outputs.size(); ++i) ids[node.outputs[i]] = outputs[i];
  }
  for (const TensorInfo& output : file.outputs) graph.AddOutput(ids.at(output.name));
  return graph;
}

}  // namespace

absl::StatusOr<Network> ImportOnnx(onnx::File file, const std::map<std::string, Tensor>& weights) {
  if (!file.unsupported_ops.empty()) {
    return Unsupported("it uses ops that tinyrt does not have: ",
                       absl::StrJoin(file.unsupported_ops, ", "));
  }
  Network network;
  network.opset = file.opset;
  for (const TensorInfo& input : file.inputs) RETURN_IF_ERROR(CheckEdge("input", input));
  for (const TensorInfo& output : file.outputs) {
    // An output need not state its type.
    const bool stated = static_cast<int>(output.dtype) != 0;
    if (stated) RETURN_IF_ERROR(CheckEdge("output", output));
    network.declared_outputs.push_back({stated ? output.dtype : DType::kFloat32, output.shape});
  }
  RETURN_IF_ERROR(onnx::Sort(file));
  RETURN_IF_ERROR(onnx::Upgrade(file));
  ASSIGN_OR_RETURN(network.metadata, MetadataFromProperties(file.metadata.properties));
  network.file_metadata = file.metadata;
  std::erase_if(network.file_metadata.properties,
                [](const auto& entry) { return entry.first.starts_with("tinyrt."); });
  ASSIGN_OR_RETURN(network.graph, BuildGraph(file, weights));
  if (file.producer != "tinyrt") RespectOwnScaling(network);
  return network;
}

absl::StatusOr<Network> ReadOnnx(std::string_view bytes, const std::filesystem::path& path,
                                 const std::map<std::string, Tensor>& weights) {
  ASSIGN_OR_RETURN(onnx::File file, onnx::Parse(bytes, path));
  return ImportOnnx(std::move(file), weights);
}

}  // namespace tinyrt
