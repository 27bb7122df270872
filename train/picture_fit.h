// The nodes between pictures of bytes and a classifier's input.
#ifndef TINYRT_TRAIN_PICTURE_FIT_H_
#define TINYRT_TRAIN_PICTURE_FIT_H_

#include <cstdint>
#include <optional>

#include "base/status.h"
#include "formats/network.h"
#include "runtime/graph.h"
#include "tinyrt/trainer.h"
#include "train/scores.h"

namespace tinyrt {

// The number of scores of a network that takes `inputs`, or why it is no classifier of that.
absl::StatusOr<int64_t> CountScores(const Graph& network, std::span<const TensorType> inputs);

// As Classifier::picture_shape(). Where the input could mean several, one that suits `given`.
absl::StatusOr<Shape> PictureShape(const Network& network,
                                   const Shape& given = {kFreeAxis, kFreeAxis, kFreeAxis});

// LoadBatch's inputs.
struct BatchSource {
  ValueId images;
  ValueId labels;
  ValueId indices;
  ValueId step;
  std::optional<ValueId> first_row = {};
};

class PictureFit {
 public:
  // Checks that `network` can classify pictures of `given`, which is [channels, height, width].
  static absl::StatusOr<PictureFit> Create(const Network& network, const Shape& given);

  int64_t scores() const { return scores_.count; }
  const Scores& output() const { return scores_; }
  int64_t example_size() const { return Product(picture_); }

  // Adds the nodes that give the network's input, and the labels. Of the recipe it takes the flips,
  // the shifts and the seed.
  absl::StatusOr<ValueIds> AddBatch(Graph& graph, const BatchSource& source,
                                    const Recipe& recipe) const;

 private:
  TensorType input_;  // What the network takes, for its smallest batch.
  Shape picture_;     // The same as [channels, height, width].
  bool channels_last_ = false;
  bool blue_first_ = false;  // Whether it takes BGR. The scaling is still in the order of RGB.
  bool widens_ = false;      // Whether grey is copied to each colour.
  Floats scale_;
  Floats offset_;
  Scores scores_;
};

}  // namespace tinyrt

#endif  // TINYRT_TRAIN_PICTURE_FIT_H_
