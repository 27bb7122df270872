#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "base/files.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/file.h"
#include "formats/onnx/tensor.h"
#include "ops/registry.h"
#include "protozero/exception.hpp"

namespace tinyrt::onnx {
namespace {

constexpr const char* kNotOnnx = "it is not an ONNX model or a checkpoint, or it is cut short";

bool IsStandard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// Recognises other frameworks' files that users mistake for ONNX. Returns a message that says what
// the file is, or an empty string.
std::string RecogniseOtherModel(std::string_view bytes) {
  const bool pickle = bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
  const bool zip = bytes.starts_with("PK\3\4");
  if (pickle || (zip && bytes.substr(0, 512).find(".pkl") != std::string_view::npos)) {
    return "it is a Python pickle, as PyTorch's torch.save writes; use torch.onnx.export instead";
  }
  if (zip)
    return "it is a zip archive; unpack it, or if it is a Keras model convert it with tf2onnx";
  if (bytes.starts_with("\x89HDF")) return "it is a Keras HDF5 file; convert it with tf2onnx";
  if (bytes.size() > 8 && bytes.substr(4, 4) == "TFL3")
    return "it is a TensorFlow Lite model; convert it with tf2onnx";
  if (bytes.starts_with("\x1f\x8b")) return "it is compressed with gzip; unpack it first";
  return RecogniseWrongFile(bytes);
}

TensorInfo ReadValueInfo(const ProtoMessage& info) {
  const ProtoMessage type = info.Message(ValueInfoProto::kType).Message(TypeProto::kTensorType);
  TensorInfo result = {info.String(ValueInfoProto::kName),
                       static_cast<DType>(type.Int(TensorTypeProto::kElemType)),
                       {}};
  if (!type.Has(TensorTypeProto::kShape)) result.shape = {kAnyShape};
  for (const ProtoMessage& axis :
       type.Message(TensorTypeProto::kShape).Messages(ShapeProto::kDim)) {
    // Besides a name, exporters write 0 or -1 for a free axis.
    const int64_t size = axis.Int(Dimension::kValue);
    result.shape.push_back(size > 0 ? size : kFreeAxis);
  }
  return result;
}

// An attribute's type. The oldest files omit it, so it is inferred from the field that is set.
int64_t TypeOf(const ProtoMessage& attribute) {
  if (attribute.Has(AttributeProto::kType)) return attribute.Int(AttributeProto::kType);
  if (attribute.Has(AttributeProto::kF)) return AttributeType::kFloat;
  if (attribute.Has(AttributeProto::kI)) return AttributeType::kInt;
  if (attribute.Has(AttributeProto::kS)) return AttributeType::kString;
  if (attribute.Has(AttributeProto::kT)) return AttributeType::kTensor;
  return attribute.Has(AttributeProto::kFloats) ? AttributeType::kFloats : AttributeType::kInts;
}

absl::Status ReadAttribute(const ProtoMessage& proto, TensorReader& tensors, FileNode& node) {
  const std::string name = proto.String(AttributeProto::kName);
  const int64_t type = TypeOf(proto);
  if (type == AttributeType::kFloat) {
    // A protobuf writer may omit a field whose value is zero.
    node.attributes.Set(
        name, proto.Has(AttributeProto::kF) ? proto.Floats(AttributeProto::kF) : Floats{0});
  } else if (type == AttributeType::kInt) {
    node.attributes.SetInt(name, proto.Int(AttributeProto::kI));
  } else if (type == AttributeType::kString) {
    node.attributes.Set(name, proto.String(AttributeProto::kS));
  } else if (type == AttributeType::kFloats) {
    node.attributes.Set(name, proto.Floats(AttributeProto::kFloats));
  } else if (type == AttributeType::kInts) {
    node.attributes.Set(name, proto.Ints(AttributeProto::kInts));
  } else if (type == AttributeType::kTensor && name == "value") {
    ASSIGN_OR_RETURN(node.value, tensors.Read(proto.Message(AttributeProto::kT)));
  } else {
    return Unsupported("the type of the attribute ", Quote(name), " is not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ValueOfConstant(const FileNode& node) {
  if (node.value) return *node.value;
  for (const auto& [name, entry] : node.attributes.entries()) {
    const Ints& ints = node.attributes.ints(name);
    const Floats& floats = node.attributes.floats(name);
    if (name == "value_int" && ints.size() == 1) return Tensor::Of(ints, {});
    if (name == "value_ints") return Tensor::Of(ints, {std::ssize(ints)});
    if (name == "value_float" && floats.size() == 1) return Tensor::Of(floats, {});
    if (name == "value_floats") return Tensor::Of(floats, {std::ssize(floats)});
  }
  return Unsupported("it must hold numbers");
}

absl::Status ReadNode(const ProtoMessage& proto, TensorReader& tensors, File& file) {
  const std::vector<std::string_view> inputs = proto.AllBytes(NodeProto::kInput);
  const std::vector<std::string_view> outputs = proto.AllBytes(NodeProto::kOutput);
  FileNode node = {proto.String(NodeProto::kName),
                   proto.String(NodeProto::kOpType),
                   {inputs.begin(), inputs.end()},
                   {outputs.begin(), outputs.end()}};
  if (const std::string_view domain = proto.Bytes(NodeProto::kDomain); !IsStandard(domain)) {
    node.type = Cat(domain, ".", node.type);
  }
  if (outputs.empty() || node.type.empty()) return BadFile("a node has no output or no op");
  if (node.name.empty()) node.name = node.outputs[0].empty() ? node.type : node.outputs[0];
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();

  const Op* op = FindOp(node.type);
  if ((op != nullptr && op->opset > 0) || node.type == "Constant" || IsReplaced(node.type)) {
    for (const ProtoMessage& attribute : proto.Messages(NodeProto::kAttribute)) {
      RETURN_IF_ERROR(About(node.Title(), ReadAttribute(attribute, tensors, node)));
    }
  } else {
    file.unsupported_ops.insert(node.type);
  }
  if (node.type == "Constant") {
    ASSIGN_OR_RETURN(Tensor value, About(node.Title(), ValueOfConstant(node)));
    file.tensors.push_back({node.outputs[0], std::move(value)});
  } else {
    file.nodes.push_back(std::move(node));
  }
  return absl::OkStatus();
}

absl::Status ReadGraph(const ProtoMessage& graph, TensorReader tensors, File& file) {
  const std::vector<ProtoMessage> nodes = graph.Messages(GraphProto::kNode);
  if (nodes.size() > kMaxNodes)
    return Unsupported("it has ", nodes.size(), " nodes; the limit is ", kMaxNodes);
  if (graph.Has(GraphProto::kSparseInitializer))
    return Unsupported("sparse weights are not supported");
  for (const ProtoMessage& node : nodes) RETURN_IF_ERROR(ReadNode(node, tensors, file));
  std::set<std::string> initializers;
  for (const ProtoMessage& proto : graph.Messages(GraphProto::kInitializer)) {
    const std::string name = proto.String(TensorProto::kName);
    absl::StatusOr<Tensor> tensor = About(Cat("the tensor ", Quote(name)), tensors.Read(proto));
    // If the file has unsupported ops, ignore an unsupported tensor type here: the error that lists
    // the ops is more useful.
    if (tensor.ok()) {
      file.tensors.push_back({name, *std::move(tensor), true});
    } else if (file.unsupported_ops.empty() || CodeOf(tensor.status()) != ErrorCode::kUnsupported) {
      return tensor.status();
    }
    initializers.insert(name);
  }
  for (const ProtoMessage& proto : graph.Messages(GraphProto::kInput)) {
    // Older files list their initializers here too.
    TensorInfo input = ReadValueInfo(proto);
    if (!initializers.contains(input.name)) file.inputs.push_back(std::move(input));
  }
  for (const ProtoMessage& proto : graph.Messages(GraphProto::kOutput))
    file.outputs.push_back(ReadValueInfo(proto));
  return file.outputs.empty() ? BadFile("its graph has no output") : absl::OkStatus();
}

// tinyrt writes weights as initializers and constants as nodes. An ONNX optimiser turns constants
// into initializers too, but keeps the producer's name. The order of the fields reveals such a
// rewrite: only tinyrt's writer puts the opset last.
bool OnlyWeightsAreInitializers(const ProtoMessage& model, const File& file) {
  const auto from_node = [](const FileTensor& tensor) { return !tensor.initializer; };
  const bool untouched =
      model.Has(ModelProto::kMetadataProps) && model.LastField() == ModelProto::kOpsetImport;
  return file.producer == "tinyrt" && (untouched || absl::c_any_of(file.tensors, from_node));
}

absl::StatusOr<File> ReadModel(const ProtoMessage& model, const std::filesystem::path& path) {
  File file;
  // Opsets came with version 3 of the format.
  const int64_t version = model.Int(ModelProto::kIrVersion);
  if (version == 1 || version == 2 || model.Has(ModelProto::kOpsetImport)) file.opset = 1;
  for (const ProtoMessage& entry : model.Messages(ModelProto::kOpsetImport)) {
    if (IsStandard(entry.Bytes(OperatorSetId::kDomain)))
      file.opset = entry.Int(OperatorSetId::kVersion);
  }
  if (!model.Has(ModelProto::kGraph) || file.opset <= 0) return BadFile(kNotOnnx);
  file.producer = model.String(ModelProto::kProducerName);
  file.metadata.doc_string = model.String(ModelProto::kDocString);
  file.metadata.domain = model.String(ModelProto::kDomain);
  file.metadata.model_version = model.Int(ModelProto::kModelVersion);
  for (const ProtoMessage& entry : model.Messages(ModelProto::kMetadataProps)) {
    file.metadata.properties[entry.String(StringEntry::kKey)] = entry.String(StringEntry::kValue);
  }
  RETURN_IF_ERROR(ReadGraph(model.Message(ModelProto::kGraph), TensorReader(path), file));
  file.only_weights_are_initializers = OnlyWeightsAreInitializers(model, file);
  return file;
}

}  // namespace

absl::StatusOr<File> Parse(std::string_view bytes, const std::filesystem::path& path) {
  if (const std::string kind = RecogniseOtherModel(bytes); !kind.empty()) return BadFile(kind);
  try {
    return ReadModel(ProtoMessage(bytes), path);
  } catch (const protozero::exception&) {
    return BadFile(kNotOnnx);
  }
}

}  // namespace tinyrt::onnx
