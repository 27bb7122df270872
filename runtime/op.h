// What the runtime knows of an op. The ops themselves are in ops/.
#ifndef TINYRT_RUNTIME_OP_H_
#define TINYRT_RUNTIME_OP_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "common/attributes.h"
#include "runtime/elements.h"
#include "runtime/tensor_type.h"
#include "tinyrt/tensor.h"

namespace tinyrt {

class Backward;
class Emitter;

// An input as a shape rule sees it.
struct Operand : TensorType {
  std::string name;
  const Tensor* constant = nullptr;  // Its elements, if they are fixed.

  // For errors: `"pool1" has shape [128, 16, 13, 13]`.
  std::string HasShape() const { return Cat(Quote(name), " has shape ", shape); }
};

struct Op {
  using Operands = std::span<const Operand>;
  using Refs = std::span<const TensorRef>;
  using Types = absl::StatusOr<std::vector<TensorType>>;

  std::string_view name;

  // One letter per input for its element type: f(loat32), u(int8), i(nt64), b(ool), a(ny), s(ame as
  // the first), or x for an index of int32 or int64. A capital means that a plan is made for the
  // input's very elements, as for a shape. Inputs after a '|' are optional, and an empty tensor
  // stands for one that is left out. A final '*' repeats the letter before it.
  std::string_view inputs;

  // From Declare<...>(). Any attribute that is not listed here is refused.
  std::vector<AttributeSpec> attributes;

  // Checks whatever else the kernels rely on, and gives the type of each output.
  Types (*infer)(const Attributes&, Operands inputs);

  // The plain kernel that defines the op. An output may be the very memory of an input only where
  // the op updates a variable.
  absl::Status (*run)(const Attributes&, Refs inputs, Refs outputs);

  // Adds the nodes that compute the inputs' gradients. Null if the op has none.
  void (*gradient)(Backward&) = nullptr;

  // The opset of ONNX in which files hold it. 0 for the ops of graphs that tinyrt derives.
  int opset = 0;

  // Adds the simpler nodes that stand for this one, once its inputs' types are known, and returns
  // their outputs. It returns none to keep the node, which an op without `run` never does.
  std::vector<int> (*expand)(Emitter&) = nullptr;

  // Whether it is cheap enough to run while planning, if its inputs are constants.
  bool folds = false;
};

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_OP_H_
