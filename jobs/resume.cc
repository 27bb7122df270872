#include "jobs/resume.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "common/random.h"
#include "common/text.h"
#include "jobs/advice.h"
#include "jobs/pictures.h"
#include "jobs/recipes.h"
#include "jobs/text.h"

namespace tinyrt::jobs {
namespace {

constexpr std::string_view kAsDigits = "digits ";

void Require(bool agrees, const std::string& what, const TrainJob& job) {
  if (agrees) return;
  throw UsageError(Cat(what, " contradicts the run in ", job.out, "; ",
                       what.starts_with("--") ? "leave it out" : "give that run's",
                       ", or start anew without --resume"));
}

// Whether the pictures were prepared as digits, and a hash of their shape and labels. Checkpoints
// of version 0.1 have only this as their data_id.
std::string LabelsId(const Dataset& train, Preprocess preprocess) {
  uint64_t hash = 0;
  for (const int64_t size : train.picture_shape()) hash = MixKey(hash, static_cast<uint64_t>(size));
  const auto mix = [&](const auto& labels) {
    for (const auto label : labels) hash = MixKey(hash, static_cast<uint64_t>(label));
  };
  train.has_masks() ? mix(train.labels.values<uint8_t>()) : mix(train.labels.values<int64_t>());
  return Cat(preprocess == Preprocess::kDigit && !train.files.empty() ? kAsDigits : "", hash);
}

// Hashes the first picture of each class and a sample from across the set. This detects two class
// folders of equal size that swapped names, which leaves the labels unchanged. Reading every
// picture would take as long as an epoch.
uint64_t HashSomePictures(const Dataset& train) {
  constexpr int64_t kSpread = 32;
  const int64_t stride = (train.size() + kSpread - 1) / kSpread;
  std::set<int64_t> classes;
  uint64_t hash = 0;
  for (int64_t example = 0; example < train.size(); ++example) {
    const bool first = !train.has_masks() &&
                       classes.insert(train.labels.values<int64_t>().begin()[example]).second;
    if (!first && example % stride != 0) continue;
    const Tensor picture = train.Gather({&example, 1});
    for (const uint8_t pixel : picture.values<uint8_t>()) hash = MixKey(hash, pixel);
  }
  return hash;
}

}  // namespace

std::string DataId(const Dataset& train, Preprocess preprocess) {
  return Cat(LabelsId(train, preprocess), " ", HashSomePictures(train));
}

Trainer Resume(const JobContext& context, const TrainJob& job) {
  Trainer trainer = Trainer::Resume(context.runtime, job.out);
  const auto check = [&](const std::string& flag, const auto& given, const auto& saved) {
    Require(!given || *given == saved, flag, job);
  };
  const Recipe& recipe = trainer.recipe();
  Require(job.epochs.value_or(recipe.epochs) >= recipe.epochs, "--epochs", job);
  if (job.epochs) trainer.SetEpochs(*job.epochs);
  check("--validation", job.validation, recipe.validation);
  check("--patience", job.patience, recipe.patience);
  check("--batch-size", job.batch_size, recipe.batch_size);
  check("--optimizer", job.optimizer, recipe.optimizer);
  check("--lr", job.learning_rate, recipe.learning_rate);
  check("--schedule", job.schedule, recipe.schedule);
  check("--seed", job.seed, recipe.seed);
  check("--freeze", job.freeze, recipe.frozen);
  Require(!job.freeze || job.freeze->empty() == recipe.head_only, "--freeze", job);
  Require(!job.no_augmentation || !Augments(recipe), "--no-augmentation", job);

  const Metadata& saved = trainer.model().metadata();
  const PictureOptions& given = job.pictures;
  Require(job.new_head.value_or(0) == 0 || *job.new_head == std::ssize(saved.class_names),
          "--new-head", job);
  Require(given.image_size.empty() || given.image_size == saved.image_size, "--image-size", job);
  Require(given.preprocess.value_or(Preprocess::kAuto) == Preprocess::kAuto ||
              given.preprocess == saved.preprocess,
          "--preprocess", job);
  const std::vector<std::string> labels = LabelsOf(given);
  Require(labels.size() <= saved.class_names.size() &&
              std::equal(labels.begin(), labels.end(), saved.class_names.begin()),
          "--labels", job);
  const Metadata asked =
      WithPictureOptions(context, trainer.model(), {given.scale, given.mean, given.deviation})
          .metadata();
  Require(asked.mean == saved.mean, given.mean.empty() ? "--scale" : "--mean", job);
  Require(asked.deviation == saved.deviation, given.deviation.empty() ? "--scale" : "--deviation",
          job);
  return trainer;
}

data::LoadOptions OptionsToResume(const Trainer& trainer) {
  data::LoadOptions options = data::OptionsFor(trainer.model());
  options.seed = trainer.recipe().seed;
  // A model also records kDigit if its pictures were in MNIST's style already. Only data_id tells
  // whether the run converted them.
  if (options.preprocess == Preprocess::kDigit && !trainer.recipe().data_id.starts_with(kAsDigits))
    options.preprocess = Preprocess::kResize;
  return options;
}

void CheckSameRun(const JobContext& context, const Trainer& trainer, const Model& start,
                  const Dataset& train, const TrainJob& job) {
  // Up to two weight names may differ, since a new head may rename its weight and bias.
  const std::vector<std::string> ours = trainer.model().weight_names();
  std::vector<std::string> theirs = start.weight_names();
  std::ranges::sort(theirs);
  const auto shared = std::ranges::count_if(
      ours, [&](const std::string& name) { return std::ranges::binary_search(theirs, name); });
  Require(shared + 2 >= std::max(std::ssize(ours), std::ssize(theirs)), "the model " + job.model,
          job);
  const std::string& id = trainer.recipe().data_id;
  const Preprocess preprocess = OptionsToResume(trainer).preprocess;
  Require(id.empty() || id == LabelsId(train, preprocess) || id == DataId(train, preprocess),
          "the data", job);
  Require(!job.class_weights ||
              trainer.recipe().class_weights ==
                  ClassWeightsFor(train, Classifier(trainer.model()).classes(), job.class_weights),
          "--class-weights", job);
  context.Say(Cat("tinyrt: resuming ", job.out, " after step ", trainer.steps_done()));
}

}  // namespace tinyrt::jobs
