// Builds a model op by op. <tinyrt/layers.h> has the usual layers on top of it.
#ifndef TINYRT_BUILDER_H_
#define TINYRT_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tinyrt/export.h"
#include "tinyrt/model.h"
#include "tinyrt/runtime.h"
#include "tinyrt/tensor.h"

namespace tinyrt {
inline namespace TINYRT_CXX_ABI {

// A tensor of a graph under construction. A handle, which keeps that graph alive.
class TINYRT_API Value {
 public:
  // The value's shape when the graph's inputs have a batch of 1, and 256 on any other free axis.
  Shape shape() const;

 private:
  friend class GraphBuilder;
  struct Draft;
  Value(std::shared_ptr<Draft> draft, int id);

  std::shared_ptr<Draft> draft_;
  int id_;
};

// An op's attributes, by their ONNX names.
using OpAttributes =
    std::map<std::string,
             std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>>>;

// A handle: copies build the same graph. Shapes are checked as each op is added, so a mistake is
// thrown from the call that makes it. A name that is taken gets a suffix.
class TINYRT_API GraphBuilder {
 public:
  // `seed` decides the random weights.
  explicit GraphBuilder(uint64_t seed = 0);

  // The builder that `value` belongs to.
  static GraphBuilder Of(const Value& value);

  Value Input(const std::string& name, const Shape& shape, DType dtype = DType::kFloat32);
  Value Constant(const std::string& name, const Tensor& value);

  // A float tensor that training may change.
  Value Weight(const std::string& name, const Tensor& initial);
  // Like Weight(), with initial values drawn uniformly from [-bound, bound).
  Value RandomWeight(const std::string& name, const Shape& shape, float bound);

  // Adds one of the ONNX ops in docs/ops.md, and returns its first output. An empty `name` means
  // NextName(op). To leave out an optional input, pass a Constant() of an empty Tensor().
  Value Op(const std::string& op, const std::vector<Value>& inputs,
           const OpAttributes& attributes = {}, const std::string& name = {});
  // Like Op(), for an op with several outputs, such as Split or TopK. Returns the first `outputs`
  // of them.
  std::vector<Value> OpOutputs(const std::string& op, const std::vector<Value>& inputs,
                               size_t outputs, const OpAttributes& attributes = {},
                               const std::string& name = {});

  // The first of "<stem>1", "<stem>2"... that is not taken, in lower case.
  std::string NextName(const std::string& stem) const;

  // The model gets its own copy of the weights, so a builder can be used again.
  Model Build(const Runtime& runtime, const std::vector<Value>& outputs,
              Metadata metadata = {}) const;

 private:
  explicit GraphBuilder(std::shared_ptr<Value::Draft> draft);
  std::vector<int> Ids(const std::vector<Value>& values) const;

  std::shared_ptr<Value::Draft> draft_;
};

}  // namespace TINYRT_CXX_ABI
}  // namespace tinyrt

#endif  // TINYRT_BUILDER_H_
