// What the runtime knows of an op. The ops themselves are in ops/.
#ifndef TINYRT_RUNTIME_OP_H_
#define TINYRT_RUNTIME_OP_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plugin/attributes.h"
#include "runtime/status.h"
#include "runtime/tensor_type.h"
#include "tinyrt/tensor.h"

namespace tinyrt {

class Backward;

// An input as a shape rule sees it.
struct Operand : TensorType {
  std::string name;
  const Tensor* constant = nullptr;  // Its elements, if they are fixed.

  // For errors: `"pool1" has shape [128, 16, 13, 13]`.
  std::string HasShape() const { return Cat(Quote(name), " has shape ", shape); }
};

// An input or an output as a reference kernel sees it: dense, row-major, in host memory.
struct TensorRef : TensorType {
  void* data = nullptr;

  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
  float* floats() const { return as<float>(); }
};

struct AttributeSpec {
  enum class Kind { kInt, kInts, kFloat, kFloats, kString };

  std::string_view name;
  Kind kind;
};

struct Op {
  using Operands = std::span<const Operand>;
  using Refs = std::span<const TensorRef>;
  using Types = absl::StatusOr<std::vector<TensorType>>;

  std::string_view name;

  // One letter per input for its element type: f(loat32), u(int8), i(nt64), or a(ny). Inputs after
  // a '|' are optional, and a final '*' repeats the letter before it any number of times.
  std::string_view inputs;

  // Any attribute that is not listed here is refused.
  std::vector<AttributeSpec> attributes;

  // Checks whatever else the kernels rely on, and gives the type of each output.
  Types (*infer)(const Attributes&, Operands inputs);

  // The plain kernel that defines the op. An output may be the very memory of an input only where
  // the op updates a variable.
  absl::Status (*run)(const Attributes&, Refs inputs, Refs outputs);

  // Adds the nodes that compute the inputs' gradients. Null if the op has none.
  void (*gradient)(Backward&) = nullptr;

  // Whether ONNX defines it. The others exist only in graphs that tinyrt derives, and never in
  // files; they alone may have more than one output.
  bool onnx = false;
};

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_OP_H_
