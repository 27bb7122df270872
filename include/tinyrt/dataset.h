// Labelled pictures, and classifying them.
#ifndef TINYRT_DATASET_H_
#define TINYRT_DATASET_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tinyrt/export.h"
#include "tinyrt/model.h"
#include "tinyrt/tensor.h"

namespace tinyrt {
inline namespace TINYRT_CXX_ABI {

struct TINYRT_API Dataset {
  // [examples, channels, height, width] of uint8 or float32. A float stands for pixel / 255 and may
  // be any number, so a model with the default Metadata gets it as it is.
  Tensor images;
  Tensor labels;  // int64 [examples], counted from 0
  std::vector<std::string> class_names = {};
  std::vector<std::string> files = {};  // Each example's, if they came from picture files.
  // For a set that is not in memory, whose `images` then has no examples: gives those at these
  // indices. It is called on another thread, one batch ahead of the computing. Its result is
  // copied before the next call, so it may reuse a buffer.
  std::function<Tensor(std::span<const int64_t>)> read = {};

  int64_t size() const { return static_cast<int64_t>(labels.size()); }
  Shape picture_shape() const;  // [channels, height, width]
  // A copy of the examples at `indices`, from wherever they are.
  Tensor Gather(std::span<const int64_t> indices) const;
};

// Takes pictures to probabilities, by way of the mean and deviation in the model's metadata. Here
// and in a Trainer, pictures are fitted to the model's input: resized, grey copied to each colour,
// and laid out with the channels last or flat if that is what it takes. Use one per thread.
class TINYRT_API Classifier {
 public:
  explicit Classifier(const Model& model);
  Classifier(Classifier&&) noexcept;
  Classifier& operator=(Classifier&&) noexcept;
  ~Classifier();

  // The [channels, height, width] that need no fitting, with kFreeAxis where any will do.
  Shape picture_shape() const;

  // A model with one score has two classes, and the score is the second's.
  int64_t classes() const;

  // Images as a Dataset has them -> float32 [examples, classes]
  Tensor Probabilities(const Tensor& images);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

struct Mistake {
  int64_t example;
  int64_t guess;
  float probability;  // Of the guess.
};

struct Evaluation {
  int64_t examples = 0;
  double accuracy = 0;  // From 0 to 1.
  // confusion[label][guess] counts examples.
  std::vector<std::vector<int64_t>> confusion;
  std::vector<Mistake> mistakes;  // The most confident comes first.
};

// Classifies every example. The ranks of a `data_parallel` runtime all call it, and each does a
// part.
TINYRT_API Evaluation Evaluate(const Model& model, const Dataset& data);

}  // namespace TINYRT_CXX_ABI
}  // namespace tinyrt

#endif  // TINYRT_DATASET_H_
