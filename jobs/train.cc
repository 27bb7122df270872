// tinyrt train
#include <algorithm>
#include <filesystem>
#include <optional>

#include "common/text.h"
#include "models/samples.h"
#include "tools/command.h"
#include "tools/console.h"
#include "tools/pictures.h"
#include "tools/resume.h"
#include "tools/system.h"
#include "tools/training_data.h"
#include "tools/training_run.h"
#include "tools/tuning.h"

namespace tinyrt::tools {
namespace {

// Null for a model file.
const Sample* ChooseSample(const TrainFlags& flags) {
  if (const Sample* sample = FindSample(flags.model)) {
    if (flags.new_head)
      throw UsageError("--new-head is for a model file; a sample's head fits the data anyway");
    return sample;
  }
  std::error_code error;
  if (std::filesystem::path(flags.model).has_extension() ||
      std::filesystem::is_regular_file(flags.model, error)) {
    if (!flags.data) throw UsageError("to fine-tune a model, give --data");
    return nullptr;
  }
  std::vector<std::string> names;
  std::string list;
  for (const Sample& sample : Samples()) list += Cat(names.emplace_back(sample.name), ", ");
  throw UsageError(Cat("there is no model ", Quote(flags.model), " to train",
                       Suggest(flags.model, names), ". Choose one of ", list, "or an .onnx file"));
}

// A sample's recipe is for tens of thousands of examples, and would be over in a few steps of a
// small set.
void StretchForSmallSet(Recipe& recipe, int64_t examples, const TrainFlags& flags) {
  constexpr int64_t kSmallSet = 3000;
  constexpr int64_t kLeastSteps = 300;
  constexpr int64_t kMostEpochs = 60;
  if (examples >= kSmallSet || flags.batch_size) return;
  recipe.batch_size = 32;
  if (!flags.learning_rate) recipe.learning_rate /= 2;
  const int64_t steps = (examples + recipe.batch_size - 1) / recipe.batch_size;
  if (!flags.epochs)
    recipe.epochs =
        std::max(recipe.epochs, static_cast<int>(std::min(kLeastSteps / steps, kMostEpochs)));
  Say(Cat("tinyrt: for so small a set, ", recipe.epochs, " epoch(s) in batches of ",
          recipe.batch_size));
}

Recipe ChooseRecipe(const Sample* sample, int64_t examples, const TrainFlags& flags) {
  Recipe recipe = sample == nullptr
                      ? TuningRecipe(flags)
                      : sample->RecipeFor(flags.optimizer.value_or(sample->recipe.optimizer),
                                          flags.schedule.value_or(sample->recipe.schedule));
  recipe.frozen = flags.freeze.value_or(recipe.frozen);
  recipe.head_only = flags.freeze && flags.freeze->empty();
  recipe.epochs = flags.epochs.value_or(recipe.epochs);
  recipe.batch_size = flags.batch_size.value_or(recipe.batch_size);
  recipe.learning_rate = flags.learning_rate.value_or(recipe.learning_rate);
  recipe.seed = flags.seed.value_or(recipe.seed);
  if (flags.no_augmentation) {
    recipe.flip = false;
    recipe.max_shift = 0;
  }
  if (sample != nullptr) StretchForSmallSet(recipe, examples, flags);
  return recipe;
}

data::LoadOptions OptionsToStart(const std::optional<Model>& file, const TrainFlags& flags) {
  const PictureFlags& pictures = flags.pictures;
  data::LoadOptions options;
  if (file) options = data::OptionsFor(*file);
  if (!file || flags.new_head) {
    options.class_names = LabelsOf(pictures);
    options.classes = 0;
    // What the old classes looked like says nothing of the new ones.
    if (options.preprocess == Preprocess::kDigit) options.preprocess = Preprocess::kResize;
    options.preprocess = pictures.preprocess.value_or(options.preprocess);
  }
  std::ranges::copy(pictures.image_size, options.picture_shape.begin() + 1);
  options.seed = flags.seed.value_or(0);
  return options;
}

Model BuildSample(const Sample& sample, const Runtime& runtime, const Dataset& train,
                  const Metadata& metadata, const TrainFlags& flags) {
  try {
    return sample.Build(runtime, train, flags.seed.value_or(0), metadata);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    throw Error(error.code(), Cat("pictures of ", metadata.image_size[1], "x",
                                  metadata.image_size[0], " are too small for ", sample.name,
                                  "; --image-size 32 enlarges them. ", error.what()));
  }
}

Report Train(const Sample* sample, const Runtime& runtime, const TrainFlags& flags) {
  if (!flags.out.empty()) CheckWritable("--out", flags.out);
  if (!flags.report.empty()) CheckWritable("--report", flags.report);
  if (std::error_code error; !flags.resume && std::filesystem::exists(flags.out, error))
    Say(Cat("tinyrt: the first epoch will replace ", flags.out, "; --resume would go on from it"));
  std::optional<Trainer> trainer;
  if (flags.resume) trainer = Resume(runtime, flags);
  std::optional<Model> model;
  if (sample == nullptr) model = LoadToTune(runtime, flags);
  const data::LoadOptions options =
      trainer ? OptionsToResume(*trainer) : OptionsToStart(model, flags);
  const TrainingData data = FindTrainingData(sample != nullptr ? std::string(sample->data_set) : "",
                                             options, runtime, flags);

  if (model && !trainer) model = WithScalingOf(data, *model, flags.pictures);
  const bool chosen = flags.pictures.preprocess || options.preprocess == Preprocess::kCrop ||
                      (model && !flags.new_head);
  Metadata metadata = data::Describe(data.train, chosen ? options.preprocess : Preprocess::kAuto);
  if (!flags.pictures.image_size.empty()) metadata.image_size = flags.pictures.image_size;
  if (trainer) metadata = trainer->model().metadata();
  if (sample != nullptr) {
    const PictureFlags& given = flags.pictures;
    model = WithPictureFlags(BuildSample(*sample, runtime, data.train, metadata, flags),
                             {given.scale, given.mean, given.deviation});
  }
  if (trainer) {
    CheckSameRun(*trainer, *model, data.train, flags);
  } else {
    Recipe recipe = ChooseRecipe(sample, data.train.size(), flags);
    recipe.data_id = DataId(data.train, options.preprocess);
    trainer.emplace(sample != nullptr ? *model : FitToData(*model, data.train, metadata, flags),
                    recipe);
  }
  TrainingRun run(runtime, *std::move(trainer), data, flags);
  if (sample == nullptr && !flags.resume && !flags.max_steps) {
    const Evaluation& before = run.EvaluateFirst();
    if (!flags.new_head) HintIfAtChance(before, *model);
  }
  CatchInterrupts();
  return run.Train();
}

}  // namespace

Report RunTrain(const TrainFlags& flags) {
  const Sample* sample = ChooseSample(flags);
  return WithRuntime(flags.compute,
                     [&](const Runtime& runtime) { return Train(sample, runtime, flags); });
}

}  // namespace tinyrt::tools
