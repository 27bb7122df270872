// The training job: it starts or resumes a run, which training_run.cc then carries out.
#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/strings/match.h"
#include "common/text.h"
#include "jobs/context.h"
#include "jobs/pictures.h"
#include "jobs/recipes.h"
#include "jobs/resume.h"
#include "jobs/text.h"
#include "jobs/training_data.h"
#include "jobs/training_run.h"
#include "jobs/tuning.h"
#include "models/samples.h"

namespace tinyrt::jobs {
namespace {

// The sample network that `job.model` names, or null if it names a model file.
const Sample* ChooseSample(const TrainJob& job) {
  const Sample* named = FindSample(job.model);
  if (!job.weights.empty() && (named == nullptr || named->weights.empty()))
    throw UsageError("--weights is for resnet18 and resnet50; a model file has its own");
  if (named != nullptr) {
    if (job.new_head && job.weights.empty())
      throw UsageError("--new-head is for a model file; a sample's head fits the data anyway");
    if (!job.data && named->data_set.empty())
      throw UsageError(Cat(job.model, " has no data set of its own; give --data"));
    return named;
  }
  std::error_code error;
  if (std::filesystem::path(job.model).has_extension() ||
      std::filesystem::is_regular_file(job.model, error)) {
    if (!job.data) throw UsageError("to fine-tune a model, give --data");
    return nullptr;
  }
  std::vector<std::string> names;
  std::string list;
  for (const Sample& sample : Samples()) list += Cat(names.emplace_back(sample.name), ", ");
  throw UsageError(Cat("there is no model ", Quote(job.model), " to train",
                       Suggest(job.model, names), ". Choose one of ", list, "or an .onnx file"));
}

data::LoadOptions OptionsToStart(const std::optional<Model>& file, const TrainJob& job) {
  const PictureOptions& pictures = job.pictures;
  data::LoadOptions options;
  if (file) options = data::OptionsFor(*file);
  if (!file || job.new_head) {
    options.class_names = LabelsOf(pictures);
    options.classes = 0;
    // A model that was trained on digits may now get other pictures, so do not assume digits.
    if (options.preprocess == Preprocess::kDigit) options.preprocess = Preprocess::kResize;
    options.preprocess = pictures.preprocess.value_or(options.preprocess);
  }
  // ResNets and U-Nets are for finer pictures than the other samples.
  if (!file && FindSample(job.model)->data_set.empty()) options.usual_side = 128;
  std::ranges::copy(pictures.image_size, options.picture_shape.begin() + 1);
  options.seed = job.seed.value_or(0);
  return options;
}

Model BuildSample(const JobContext& context, const Sample& sample, const Dataset& train,
                  Metadata metadata, const TrainJob& job) {
  if (train.has_masks() != sample.segments) {
    throw Error(ErrorCode::kInvalidArgument,
                sample.segments
                    ? Cat(sample.name,
                          " needs masks: the folders images and masks, whose files have like names")
                    : Cat(sample.name,
                          " classifies whole pictures, but this data has masks; train unet on it"));
  }
  metadata.test_augmentation = sample.starts_fast && !job.no_augmentation;
  std::optional<Model> model;
  try {
    model = sample.Build(context.runtime, train, job.seed.value_or(0), metadata);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    throw Error(error.code(), Cat("pictures of ", metadata.image_size[1], "x",
                                  metadata.image_size[0], " are too small for ", sample.name,
                                  "; --image-size 32 enlarges them. ", error.what()));
  }
  const PictureOptions& given = job.pictures;
  return WithPictureOptions(context, *model, {given.scale, given.mean, given.deviation});
}

std::string DataSetOf(const Sample* sample) {
  return sample != nullptr ? std::string(sample->data_set) : "";
}

// The class names, preprocessing and picture size that the trained model will record.
Metadata MetadataFor(const TrainingData& data, const data::LoadOptions& options, bool keeps_head,
                     const TrainJob& job) {
  const bool chosen =
      job.pictures.preprocess || options.preprocess == Preprocess::kCrop || keeps_head;
  Metadata metadata = data::Describe(data.train, chosen ? options.preprocess : Preprocess::kAuto);
  if (!job.pictures.image_size.empty()) metadata.image_size = job.pictures.image_size;
  return metadata;
}

Report StartSample(const JobContext& context, const Sample& sample, const TrainJob& job) {
  if (!sample.weights.empty()) {
    context.Say(
        Cat("tinyrt: ", sample.name,
            " starts from random weights. With under some ten thousand pictures, --weights ",
            sample.weights, " --download does far better"));
  }
  const data::LoadOptions options = OptionsToStart(std::nullopt, job);
  const TrainingData data = FindTrainingData(context, DataSetOf(&sample), options, job);
  const Model model =
      BuildSample(context, sample, data.train, MetadataFor(data, options, false, job), job);
  Recipe recipe = SampleRecipe(context, sample, data.train, job);
  recipe.data_id = DataId(data.train, options.preprocess);
  return TrainingRun(context, Trainer(model, recipe), data, job).Train();
}

// Loads the data for the model's own classes if they fit it, and else sets `job.new_head`.
TrainingData FindDataToTune(const JobContext& context, const Model& file, TrainJob& job) {
  try {
    TrainingData data = FindTrainingData(context, "", OptionsToStart(file, job), job);
    if (!job.new_head && NeedsNewHead(file, data.train)) job.new_head = 0;
    return data;
  } catch (const Error& error) {
    // If the model's classes were named by a flag, a label beyond them is more likely a slip.
    if (job.new_head || !job.pictures.labels.empty() ||
        !absl::StrContains(error.what(), "its label"))
      throw;
    context.Say(OneLine(Cat("tinyrt: ", error.what())));
  }
  job.new_head = 0;
  return FindTrainingData(context, "", OptionsToStart(file, job), job);
}

// Starts a run from a model file, or if `sample` is not null, from its pretrained weights.
Report StartTuning(const JobContext& context, const Sample* sample, TrainJob job) {
  Model file = LoadToTune(context, sample, job);
  const TrainingData data = FindDataToTune(context, file, job);
  const data::LoadOptions options = OptionsToStart(file, job);
  file = WithScalingOf(context, data, file, job.pictures);
  NoteScaling(context, file, job.pictures);
  const Model model =
      FitToData(context, file, data.train, MetadataFor(data, options, !job.new_head, job), job);
  const WeightStatistics weights(model);
  Recipe recipe = TuningRecipe(context, weights, model, data.train, job);
  recipe.data_id = DataId(data.train, options.preprocess);
  TrainingRun run(context, Trainer(model, recipe), data, job);
  if (job.new_head && !recipe.head_only && !weights.untrained) {
    run.TrainHeadFirst(HeadRecipe(recipe, data.train.size()));
  } else if (!job.max_steps) {
    const Evaluation& before = run.EvaluateFirst();
    if (!job.new_head && !weights.untrained) HintIfAtChance(context, before, file);
  }
  return run.Train();
}

// Resumes the run whose checkpoint is `job.out`.
Report Continue(const JobContext& context, const Sample* sample, TrainJob job) {
  Trainer trainer = Resume(context, job);
  std::optional<Model> start;
  if (sample == nullptr || !sample->weights.empty()) start = LoadToTune(context, sample, job);
  const TrainingData data =
      FindTrainingData(context, DataSetOf(sample), OptionsToResume(trainer), job);
  if (!start) start = BuildSample(context, *sample, data.train, trainer.model().metadata(), job);
  CheckSameRun(context, trainer, *start, data.train, job);
  return TrainingRun(context, std::move(trainer), data, job).Train();
}

}  // namespace

Report Run(const TrainJob& job, Host& host) {
  const Sample* sample = ChooseSample(job);
  return WithRuntime(job.compute, host, [&](const JobContext& context) {
    if (!job.out.empty()) context.CheckWritable("--out", job.out);
    if (!job.report.empty()) context.CheckWritable("--report", job.report);
    if (job.resume) return Continue(context, sample, job);
    if (std::error_code error; std::filesystem::exists(job.out, error))
      context.Say(
          Cat("tinyrt: the first epoch will replace ", job.out, "; --resume would go on from it"));
    return sample != nullptr && job.weights.empty() ? StartSample(context, *sample, job)
                                                    : StartTuning(context, sample, job);
  });
}

}  // namespace tinyrt::jobs
