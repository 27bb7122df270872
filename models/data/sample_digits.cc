// The digits of third_party/digits, which the build embeds.
#include <string_view>

#include "models/data/idx.h"
#include "tinyrt/data.h"

namespace tinyrt::embedded {

extern const std::string_view kTrainImages;
extern const std::string_view kTrainLabels;
extern const std::string_view kTestImages;
extern const std::string_view kTestLabels;

}  // namespace tinyrt::embedded

namespace tinyrt::data {

Dataset SampleDigits(Split split) {
  const bool train = split == Split::kTrain;
  const Tensor images = OrThrow(ParseIdx(train ? embedded::kTrainImages : embedded::kTestImages));
  const Tensor labels = OrThrow(ParseIdx(train ? embedded::kTrainLabels : embedded::kTestLabels));
  return OrThrow(PairIdx(images, "the built-in images", labels, "the built-in labels"));
}

}  // namespace tinyrt::data
