// The training job: it starts or resumes a run, which training_run.cc then carries out.
#include <algorithm>
#include <filesystem>
#include <optional>

#include "common/text.h"
#include "jobs/context.h"
#include "jobs/pictures.h"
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
  if (const Sample* sample = FindSample(job.model)) {
    if (job.new_head)
      throw UsageError("--new-head is for a model file; a sample's head fits the data anyway");
    return sample;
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

// Uses smaller batches and more epochs for a small data set. A sample network's recipe is meant for
// tens of thousands of examples, and would otherwise end after a few steps.
void StretchForSmallSet(const JobContext& context, Recipe& recipe, int64_t examples,
                        const TrainJob& job) {
  constexpr int64_t kSmallSet = 3000;
  constexpr int64_t kLeastSteps = 300;
  constexpr int64_t kMostEpochs = 60;
  if (examples >= kSmallSet || job.batch_size) return;
  recipe.batch_size = 32;
  if (!job.learning_rate) recipe.learning_rate /= 2;
  const int64_t steps = (examples + recipe.batch_size - 1) / recipe.batch_size;
  if (!job.epochs)
    recipe.epochs =
        std::max(recipe.epochs, static_cast<int>(std::min(kLeastSteps / steps, kMostEpochs)));
  context.Say(Cat("tinyrt: for so small a set, ", recipe.epochs, " epoch(s) in batches of ",
                  recipe.batch_size));
}

Recipe ChooseRecipe(const JobContext& context, const Sample* sample, int64_t examples,
                    const TrainJob& job) {
  Recipe recipe = sample == nullptr
                      ? TuningRecipe(job)
                      : sample->RecipeFor(job.optimizer.value_or(sample->recipe.optimizer),
                                          job.schedule.value_or(sample->recipe.schedule));
  recipe.frozen = job.freeze.value_or(recipe.frozen);
  recipe.head_only = job.freeze && job.freeze->empty();
  recipe.epochs = job.epochs.value_or(recipe.epochs);
  recipe.batch_size = job.batch_size.value_or(recipe.batch_size);
  recipe.learning_rate = job.learning_rate.value_or(recipe.learning_rate);
  recipe.seed = job.seed.value_or(recipe.seed);
  if (job.no_augmentation) {
    recipe.flip = false;
    recipe.max_shift = 0;
  }
  if (sample != nullptr) StretchForSmallSet(context, recipe, examples, job);
  return recipe;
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
  std::ranges::copy(pictures.image_size, options.picture_shape.begin() + 1);
  options.seed = job.seed.value_or(0);
  return options;
}

Model BuildSample(const JobContext& context, const Sample& sample, const Dataset& train,
                  const Metadata& metadata, const TrainJob& job) {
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

// Starts a new run, of the network `sample`, or of a model file if `sample` is null.
Report Start(const JobContext& context, const Sample* sample, const TrainJob& job) {
  if (std::error_code error; std::filesystem::exists(job.out, error))
    context.Say(
        Cat("tinyrt: the first epoch will replace ", job.out, "; --resume would go on from it"));
  std::optional<Model> file;
  if (sample == nullptr) file = LoadToTune(context, job);
  const data::LoadOptions options = OptionsToStart(file, job);
  const TrainingData data = FindTrainingData(context, DataSetOf(sample), options, job);
  const Metadata metadata = MetadataFor(data, options, file && !job.new_head, job);

  if (file) file = WithScalingOf(context, data, *file, job.pictures);
  const Model model = file ? FitToData(context, *file, data.train, metadata, job)
                           : BuildSample(context, *sample, data.train, metadata, job);
  Recipe recipe = ChooseRecipe(context, sample, data.train.size(), job);
  recipe.data_id = DataId(data.train, options.preprocess);
  TrainingRun run(context, Trainer(model, recipe), data, job);
  if (file && !job.max_steps) {
    const Evaluation& before = run.EvaluateFirst();
    if (!job.new_head) HintIfAtChance(context, before, *file);
  }
  return run.Train();
}

// Resumes the run whose checkpoint is `job.out`.
Report Continue(const JobContext& context, const Sample* sample, const TrainJob& job) {
  Trainer trainer = Resume(context, job);
  std::optional<Model> start;
  if (sample == nullptr) start = LoadToTune(context, job);
  const TrainingData data =
      FindTrainingData(context, DataSetOf(sample), OptionsToResume(trainer), job);
  if (sample != nullptr)
    start = BuildSample(context, *sample, data.train, trainer.model().metadata(), job);
  CheckSameRun(context, trainer, *start, data.train, job);
  return TrainingRun(context, std::move(trainer), data, job).Train();
}

}  // namespace

Report Run(const TrainJob& job, Host& host) {
  const Sample* sample = ChooseSample(job);
  return WithRuntime(job.compute, host, [&](const JobContext& context) {
    if (!job.out.empty()) context.CheckWritable("--out", job.out);
    if (!job.report.empty()) context.CheckWritable("--report", job.report);
    return job.resume ? Continue(context, sample, job) : Start(context, sample, job);
  });
}

}  // namespace tinyrt::jobs
