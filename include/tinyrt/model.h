// A network with its weights, and the sessions that run it.
#ifndef TINYRT_MODEL_H_
#define TINYRT_MODEL_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tinyrt/export.h"
#include "tinyrt/runtime.h"
#include "tinyrt/tensor.h"

namespace tinyrt {

struct ModelState;

// What a classifier needs beside its graph. It is saved with the model.
struct Metadata {
  // A pixel p from 0 to 255 enters the network as (p / 255 - mean) / deviation. Each list has
  // one entry per channel, or one for all.
  std::vector<float> mean = {0};
  std::vector<float> deviation = {1};
  std::vector<std::string> class_names = {};
};

struct InputInfo {
  std::string name;
  DType dtype;
  Shape shape;  // May hold kFreeAxis.
};

// A handle: copies share the weights, and keep the runtime alive.
class TINYRT_API Model {
 public:
  // Opens an ONNX file or a checkpoint, whichever the contents are.
  static Model Load(const Runtime& runtime, const std::filesystem::path& path);

  // Writes ONNX or a checkpoint, by the extension: ".onnx" or ".safetensors". The file is
  // replaced in one step, so a failure leaves the old one whole.
  void Save(const std::filesystem::path& path) const;

  std::vector<InputInfo> inputs() const;
  const Metadata& metadata() const;

  // The weights and the batch-norm statistics.
  std::vector<std::string> weight_names() const;
  Tensor GetWeight(const std::string& name) const;  // A copy.
  void SetWeight(const std::string& name, const Tensor& value);

 private:
  friend struct Internals;
  explicit Model(std::shared_ptr<ModelState> state);
  std::shared_ptr<ModelState> state_;
};

// Runs a model. Use one session per thread; sessions share the model's weights, and each Run()
// sees them as they stand between two training steps.
class TINYRT_API Session {
 public:
  explicit Session(const Model& model);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Takes the inputs in the model's order and returns outputs that own their memory. The first
  // call with each set of shapes makes a plan; the last eight plans are kept.
  std::vector<Tensor> Run(const std::vector<Tensor>& inputs = {});

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tinyrt

#endif  // TINYRT_MODEL_H_
