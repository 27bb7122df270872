// Works out what an ONNX file does not state reliably: the order in which its nodes can run, and
// which of its tensors are weights.
#include <utility>

#include "absl/algorithm/container.h"
#include "formats/onnx/file.h"

namespace tinyrt::onnx {
namespace {

bool IsOneOf(std::string_view type, std::initializer_list<std::string_view> types) {
  return absl::c_linear_search(types, type);
}

constexpr size_t kGiven = SIZE_MAX;

// The index of the node that makes each value, or kGiven.
absl::StatusOr<std::map<std::string, size_t>> FindProducers(const File& file) {
  std::map<std::string, size_t> producers;
  const auto define = [&](const std::string& name, size_t producer) {
    if (name.empty()) return producer == kGiven ? BadFile("a value has no name") : absl::OkStatus();
    if (producers.try_emplace(name, producer).second) return absl::OkStatus();
    return BadFile(Quote(name), " is defined twice");
  };
  for (const TensorInfo& input : file.inputs) RETURN_IF_ERROR(define(input.name, kGiven));
  for (const FileTensor& tensor : file.tensors) RETURN_IF_ERROR(define(tensor.name, kGiven));
  for (size_t i = 0; i < file.nodes.size(); ++i) {
    for (const std::string& name : file.nodes[i].outputs) RETURN_IF_ERROR(define(name, i));
  }
  for (const TensorInfo& output : file.outputs) {
    if (!producers.contains(output.name))
      return BadFile("nothing provides the graph's output ", Quote(output.name));
  }
  return producers;
}

}  // namespace

absl::Status Sort(File& file) {
  ASSIGN_OR_RETURN(const auto producers, FindProducers(file));
  std::vector<size_t> waits_for(file.nodes.size());
  std::vector<std::vector<size_t>> readers(file.nodes.size());
  std::set<size_t> ready;
  for (size_t i = 0; i < file.nodes.size(); ++i) {
    for (const std::string& name : file.nodes[i].inputs) {
      if (name.empty()) continue;
      const auto found = producers.find(name);
      if (found == producers.end()) {
        return BadFile(file.nodes[i].Title(), " needs ", Quote(name), ", which nothing provides");
      }
      if (found->second == kGiven) continue;
      readers[found->second].push_back(i);
      ++waits_for[i];
    }
    if (waits_for[i] == 0) ready.insert(i);
  }
  std::vector<FileNode> sorted;
  while (!ready.empty()) {
    const size_t next = ready.extract(ready.begin()).value();
    sorted.push_back(std::move(file.nodes[next]));
    for (const size_t reader : readers[next]) {
      if (--waits_for[reader] == 0) ready.insert(reader);
    }
  }
  for (size_t i = 0; i < waits_for.size(); ++i) {
    if (waits_for[i] > 0)
      return BadFile("its graph has a cycle, on which ", file.nodes[i].Title(), " waits");
  }
  file.nodes = std::move(sorted);
  return absl::OkStatus();
}

// A tensor is a weight if it is an operand of a layer such as Conv or Gemm, or if it is added to or
// multiplied with a value computed from other weights. So a Resize's scales and a mean that is
// subtracted from the pixels are not weights.
std::set<std::string> FindWeights(const File& file) {
  std::set<std::string> weights;
  // The stored tensor behind each value, followed through casts and changes of shape.
  std::map<std::string, const FileTensor*> sources;
  for (const FileTensor& given : file.tensors) {
    if (given.tensor.dtype() != DType::kFloat32) continue;
    if (file.only_weights_are_initializers) {
      if (given.initializer) weights.insert(given.name);
    } else if (!given.tensor.shape().empty()) {
      sources[given.name] = &given;
    }
  }
  std::set<std::string> learnt;
  for (const FileNode& node : file.nodes) {
    if (node.inputs.empty() || IsOneOf(node.type, {"Shape", "Size"})) continue;
    if (sources.contains(node.inputs[0]) &&
        IsOneOf(node.type, {"Cast", "CastLike", "Flatten", "Identity", "Reshape", "Squeeze",
                            "Transpose", "Unsqueeze"})) {
      sources[node.outputs[0]] = sources[node.inputs[0]];
      continue;
    }
    bool is_learnt =
        absl::c_any_of(node.inputs, [&](const std::string& name) { return learnt.contains(name); });
    const bool layer = IsOneOf(node.type, {"Conv", "ConvTranspose", "Gemm", "MatMul", "PRelu"}) ||
                       node.type.ends_with("Normalization");
    const bool affine = is_learnt && IsOneOf(node.type, {"Add", "Mul"});
    const bool computed = absl::c_any_of(
        node.inputs, [&](const std::string& name) { return !sources.contains(name); });
    for (const std::string& name : node.inputs) {
      const auto source = sources.find(name);
      if (source == sources.end() || !computed) continue;
      if (layer || (affine && (source->second->tensor.size() > 1 ||
                               (node.type == "Add" && source->second->initializer)))) {
        weights.insert(source->second->name);
        is_learnt = true;
      }
    }
    if (is_learnt) learnt.insert(node.outputs.begin(), node.outputs.end());
  }
  return weights;
}

}  // namespace tinyrt::onnx
