#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "models/formats/metadata.h"
#include "models/formats/onnx.h"
#include "models/formats/onnx_fields.h"
#include "models/formats/proto_message.h"
#include "ops/registry.h"
#include "protozero/exception.hpp"
#include "runtime/files.h"

namespace tinyrt::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "raw_data is copied as it is");

// Before this, arithmetic did not broadcast as NumPy does.
constexpr int64_t kOldestOpset = 7;

bool IsStandard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

template <typename T, typename Source>
absl::StatusOr<Tensor> FromList(const TensorType& type, const std::vector<Source>& list) {
  if (std::ssize(list) != type.size()) {
    return BadFile("it is ", type.ToString(), ", but holds ", list.size(), " values");
  }
  return Tensor::Of(std::vector<T>(list.begin(), list.end()), type.shape);
}

absl::StatusOr<Tensor> ReadTensor(const ProtoMessage& proto) {
  const TensorType type = {static_cast<DType>(proto.Int(TensorProto::kDataType)),
                           proto.Ints(TensorProto::kDims)};
  RETURN_IF_ERROR(type.Check());
  if (proto.Has(TensorProto::kExternalData)) return Unsupported("external data is not supported");
  if (!proto.Has(TensorProto::kRawData)) {
    if (type.dtype == DType::kFloat32)
      return FromList<float>(type, proto.Floats(TensorProto::kFloatData));
    if (type.dtype == DType::kInt64)
      return FromList<int64_t>(type, proto.Ints(TensorProto::kInt64Data));
    return FromList<uint8_t>(type, proto.Ints(TensorProto::kInt32Data));
  }
  const std::string_view raw = proto.Bytes(TensorProto::kRawData);
  if (raw.size() != type.bytes()) {
    return BadFile("it is ", type.ToString(), ", but holds ", raw.size(), " bytes");
  }
  ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(type));
  std::copy(raw.begin(), raw.end(), static_cast<char*>(tensor.mutable_data()));
  return tensor;
}

TensorType ReadType(const ProtoMessage& value_info) {
  const ProtoMessage proto =
      value_info.Message(ValueInfoProto::kType).Message(TypeProto::kTensorType);
  TensorType type = {static_cast<DType>(proto.Int(TensorTypeProto::kElemType)), {}};
  for (const ProtoMessage& axis :
       proto.Message(TensorTypeProto::kShape).Messages(ShapeProto::kDim)) {
    type.shape.push_back(std::max(kFreeAxis, axis.Int(Dimension::kValue, kFreeAxis)));
  }
  return type;
}

absl::StatusOr<Attributes> ReadAttributes(const ProtoMessage& node) {
  Attributes attributes;
  for (const ProtoMessage& proto : node.Messages(NodeProto::kAttribute)) {
    const std::string name = proto.String(AttributeProto::kName);
    switch (proto.Int(AttributeProto::kType)) {
      case AttributeType::kFloat:
        // Writers may leave out a zero.
        attributes.Set(
            name, proto.Has(AttributeProto::kF) ? proto.Floats(AttributeProto::kF) : Floats{0});
        break;
      case AttributeType::kInt:
        attributes.SetInt(name, proto.Int(AttributeProto::kI));
        break;
      case AttributeType::kString:
        attributes.Set(name, proto.String(AttributeProto::kS));
        break;
      case AttributeType::kFloats:
        attributes.Set(name, proto.Floats(AttributeProto::kFloats));
        break;
      case AttributeType::kInts:
        attributes.Set(name, proto.Ints(AttributeProto::kInts));
        break;
      default:
        return Unsupported("the type of the attribute ", Quote(name), " is not supported");
    }
  }
  return attributes;
}

class GraphReader {
 public:
  GraphReader(const std::map<std::string, Tensor>& weights, int64_t opset)
      : weights_(weights), opset_(opset) {}

  absl::StatusOr<Graph> Read(const ProtoMessage& proto) && {
    const std::vector<ProtoMessage> nodes = proto.Messages(GraphProto::kNode);
    RETURN_IF_ERROR(CheckOps(nodes));
    for (const ProtoMessage& initializer : proto.Messages(GraphProto::kInitializer)) {
      const std::string name = initializer.String(TensorProto::kName);
      ASSIGN_OR_RETURN(Tensor tensor,
                       About(Cat("the tensor ", Quote(name)), ReadTensor(initializer)));
      const bool weight = tensor.dtype() == DType::kFloat32 && !tensor.shape().empty();
      RETURN_IF_ERROR(
          Define(name, weight ? graph_.AddVariable(name, std::make_shared<Variable>(tensor))
                              : graph_.AddConstant(name, tensor)));
    }
    for (const ProtoMessage& input : proto.Messages(GraphProto::kInput))
      RETURN_IF_ERROR(AddInput(input));
    for (const ProtoMessage& node : nodes) RETURN_IF_ERROR(AddNode(node));
    for (const ProtoMessage& output : proto.Messages(GraphProto::kOutput)) {
      ASSIGN_OR_RETURN(const ValueId id,
                       Find("the graph's output", output.String(ValueInfoProto::kName)));
      graph_.AddOutput(id);
    }
    if (graph_.outputs().empty()) return BadFile("its graph has no output");
    return std::move(graph_);
  }

 private:
  static absl::Status CheckOps(const std::vector<ProtoMessage>& nodes) {
    std::set<std::string> missing;
    for (const ProtoMessage& node : nodes) {
      const std::string type = node.String(NodeProto::kOpType);
      const Op* op = FindOp(type);
      if (const std::string_view domain = node.Bytes(NodeProto::kDomain); !IsStandard(domain)) {
        missing.insert(Cat(domain, ".", type));
      } else if (type != "Constant" && (op == nullptr || !op->onnx)) {
        missing.insert(type);
      }
    }
    if (missing.empty()) return absl::OkStatus();
    return Unsupported("it uses ops that tinyrt does not have: ", absl::StrJoin(missing, ", "));
  }

  absl::Status Define(const std::string& name, ValueId id) {
    if (name.empty()) return BadFile("a value has no name");
    if (!ids_.try_emplace(name, id).second) return BadFile(Quote(name), " is defined twice");
    return absl::OkStatus();
  }

  absl::StatusOr<ValueId> Find(const std::string& reader, const std::string& name) const {
    if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
    return BadFile(reader, " needs ", Quote(name), ", which nothing before it provides");
  }

  absl::Status AddInput(const ProtoMessage& proto) {
    const std::string name = proto.String(ValueInfoProto::kName);
    if (ids_.contains(name)) return absl::OkStatus();  // Older files list their initializers here.
    const TensorType type = ReadType(proto);
    if (const auto weight = weights_.find(name); weight != weights_.end()) {
      if (!type.Matches(weight->second)) return BadFile(Quote(name), " is not ", type.ToString());
      return Define(name, graph_.AddVariable(name, std::make_shared<Variable>(weight->second)));
    }
    ASSIGN_OR_RETURN(const ValueId id, graph_.AddInput(name, type));
    return Define(name, id);
  }

  absl::Status AddConstant(const ProtoMessage& proto, const std::string& name) {
    const ProtoMessage attribute = proto.Message(NodeProto::kAttribute);
    const std::string title = Cat("the constant ", Quote(name));
    if (!attribute.Has(AttributeProto::kT)) return Unsupported(title, " must be given as a tensor");
    ASSIGN_OR_RETURN(Tensor tensor,
                     About(title, ReadTensor(attribute.Message(AttributeProto::kT))));
    return Define(name, graph_.AddConstant(name, std::move(tensor)));
  }

  absl::Status AddNode(const ProtoMessage& proto) {
    const std::string type = proto.String(NodeProto::kOpType);
    const std::vector<std::string_view> outputs = proto.AllBytes(NodeProto::kOutput);
    if (outputs.empty()) return BadFile("a ", type, " node has no output");
    const std::string output(outputs[0]);
    if (type == "Constant") return AddConstant(proto, output);
    std::string name = proto.String(NodeProto::kName);
    if (name.empty()) name = output;
    const std::string title = Cat(name, " (", type, ")");
    if (std::any_of(outputs.begin() + 1, outputs.end(),
                    [](auto other) { return !other.empty(); })) {
      return Unsupported(title, ": only its first output is supported");
    }

    std::vector<std::string_view> names = proto.AllBytes(NodeProto::kInput);
    while (!names.empty() && names.back().empty()) names.pop_back();
    ValueIds inputs;
    for (const std::string_view input : names) {
      ASSIGN_OR_RETURN(inputs.emplace_back(), Find(title, std::string(input)));
    }
    ASSIGN_OR_RETURN(const Attributes attributes, About(title, ReadAttributes(proto)));
    if (type == "Softmax" && opset_ < 13 && attributes.Int("axis", 1) != -1) {
      return Unsupported(title, ": before opset 13, only an axis of -1 is supported");
    }
    ASSIGN_OR_RETURN(const ValueIds ids,
                     graph_.AddNode(name, GetOp(type), inputs, attributes, output));
    return Define(output, ids[0]);
  }

  const std::map<std::string, Tensor>& weights_;
  int64_t opset_;
  Graph graph_;
  std::map<std::string, ValueId> ids_;
};

absl::StatusOr<Network> ReadModel(const ProtoMessage& model,
                                  const std::map<std::string, Tensor>& weights) {
  int64_t opset = 0;
  for (const ProtoMessage& entry : model.Messages(ModelProto::kOpsetImport)) {
    if (IsStandard(entry.Bytes(OperatorSetId::kDomain))) opset = entry.Int(OperatorSetId::kVersion);
  }
  if (!model.Has(ModelProto::kGraph) || opset == 0) {
    return BadFile("it is not an ONNX model or a checkpoint, or it is cut short");
  }
  if (opset < kOldestOpset) {
    return Unsupported("it uses opset ", opset, ", and the oldest supported is ", kOldestOpset);
  }
  Properties properties;
  for (const ProtoMessage& entry : model.Messages(ModelProto::kMetadataProps)) {
    properties[entry.String(StringEntry::kKey)] = entry.String(StringEntry::kValue);
  }
  Network network;
  ASSIGN_OR_RETURN(network.metadata, MetadataFromProperties(properties));
  ASSIGN_OR_RETURN(network.graph,
                   GraphReader(weights, opset).Read(model.Message(ModelProto::kGraph)));
  return network;
}

}  // namespace
}  // namespace tinyrt::onnx

namespace tinyrt {

absl::StatusOr<Network> ReadOnnx(std::string_view bytes,
                                 const std::map<std::string, Tensor>& weights) {
  if (const std::string kind = RecogniseWrongFile(bytes); !kind.empty()) return BadFile(kind);
  try {
    return onnx::ReadModel(ProtoMessage(bytes), weights);
  } catch (const protozero::exception&) {
    return BadFile("it is not an ONNX model or a checkpoint, or it is cut short");
  }
}

}  // namespace tinyrt
