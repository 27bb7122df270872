#include "jobs/tuning.h"

#include <set>
#include <span>

#include "common/text.h"
#include "jobs/pictures.h"
#include "jobs/text.h"

namespace tinyrt::jobs {

Recipe TuningRecipe(const TrainJob& job) {
  const Optimizer optimizer = job.optimizer.value_or(Optimizer::kAdamW);
  const bool head_only = job.freeze && job.freeze->empty();
  const float unit = optimizer == Optimizer::kSgd ? 5 : 1;
  const float head_rate = 1e-2F * unit;
  const float rate = job.learning_rate.value_or(head_only ? head_rate : 3e-4F * unit);
  return {.epochs = 5,
          .batch_size = 32,
          .optimizer = optimizer,
          .learning_rate = rate,
          .schedule = job.schedule.value_or(Schedule::kOneCycle),
          .head_boost = job.new_head && !job.learning_rate ? head_rate / rate : 1};
}

Model LoadToTune(const JobContext& context, const TrainJob& job) {
  PictureOptions pictures = job.pictures;
  // These labels name the new classes, and not those of the model file.
  if (job.new_head || job.resume) pictures.labels.clear();
  return WithPictureOptions(context, Model::Load(context.runtime, job.model), pictures);
}

Model FitToData(const JobContext& context, const Model& model, const Dataset& data, Metadata seen,
                const TrainJob& job) {
  seen.mean = model.metadata().mean;
  seen.deviation = model.metadata().deviation;
  // Pictures from arrays are not resized on loading; the graph resizes them to the model's size.
  const Classifier classifier(model);
  if (const Shape shape = classifier.picture_shape(); shape[1] > 0 && shape[2] > 0)
    seen.image_size = {shape[1], shape[2]};
  std::vector<std::string>& names = seen.class_names;
  if (job.new_head) {
    if (*job.new_head != 0 && *job.new_head < std::ssize(names)) {
      throw UsageError(Cat("--new-head ", *job.new_head, " is too few: the data has ", names.size(),
                           " classes"));
    }
    while (std::ssize(names) < *job.new_head) names.push_back(Cat(names.size()));
    context.Say(Cat("tinyrt: a new head for ", names.size(), " classes"));
    return model.WithNewHead(names, job.seed.value_or(0)).WithMetadata(seen);
  }
  const std::vector<TensorInfo> outputs = model.outputs();
  const Shape& scores = outputs[0].shape;
  const bool single =
      scores.size() == 1 ? scores[0] != kAnyShape : scores.size() == 2 && scores[1] == 1;
  if (outputs.size() > 1 || single) {
    throw Error(ErrorCode::kUnsupported,
                Cat("the model has ", outputs.size() > 1 ? "several outputs" : "a single score",
                    "; to train it, --new-head gives it one score for each class"));
  }
  const std::span<const int64_t> labels = data.labels.values<int64_t>();
  const int64_t used = std::ssize(std::set(labels.begin(), labels.end()));
  const int64_t classes = classifier.classes();
  const std::string advice = Cat("the model has ", classes, " classes and the data ", used,
                                 "; --new-head fits it to the data");
  if (classes < used) throw Error(ErrorCode::kInvalidArgument, advice);
  if (classes > used) context.Say("tinyrt: " + advice);
  while (std::ssize(names) < classes) names.push_back(Cat(names.size()));
  return model.WithMetadata(seen);
}

}  // namespace tinyrt::jobs
