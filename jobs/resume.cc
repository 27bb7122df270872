#include "tools/resume.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "common/random.h"
#include "common/text.h"
#include "tools/console.h"
#include "tools/pictures.h"

namespace tinyrt::tools {
namespace {

constexpr std::string_view kAsDigits = "digits ";

void Require(bool agrees, const std::string& what, const TrainFlags& flags) {
  if (agrees) return;
  throw UsageError(Cat(what, " contradicts the run in ", flags.out, "; ",
                       what.starts_with("--") ? "leave it out" : "give that run's",
                       ", or start anew without --resume"));
}

// How the pictures were read, and a hash of their shape and labels. Checkpoints of version 0.1 have
// this alone as their data_id.
std::string LabelsId(const Dataset& train, Preprocess preprocess) {
  uint64_t hash = 0;
  for (const int64_t size : train.picture_shape()) hash = MixKey(hash, static_cast<uint64_t>(size));
  for (const int64_t label : train.labels.values<int64_t>())
    hash = MixKey(hash, static_cast<uint64_t>(label));
  return Cat(preprocess == Preprocess::kDigit && !train.files.empty() ? kAsDigits : "", hash);
}

// The labels stay the same when two class folders of one size swap names, but these do not: the
// first picture of each class, and some from all over the set. Reading all would take an epoch.
uint64_t HashSomePictures(const Dataset& train) {
  constexpr int64_t kSpread = 32;
  const int64_t stride = (train.size() + kSpread - 1) / kSpread;
  const std::span<const int64_t> labels = train.labels.values<int64_t>();
  std::set<int64_t> classes;
  uint64_t hash = 0;
  for (int64_t example = 0; example < train.size(); ++example) {
    const bool first = classes.insert(labels[static_cast<size_t>(example)]).second;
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

Trainer Resume(const Runtime& runtime, const TrainFlags& flags) {
  Trainer trainer = Trainer::Resume(runtime, flags.out);
  const auto check = [&](const std::string& flag, const auto& given, const auto& saved) {
    Require(!given || *given == saved, flag, flags);
  };
  const Recipe& recipe = trainer.recipe();
  check("--epochs", flags.epochs, recipe.epochs);
  check("--batch-size", flags.batch_size, recipe.batch_size);
  check("--optimizer", flags.optimizer, recipe.optimizer);
  check("--lr", flags.learning_rate, recipe.learning_rate);
  check("--schedule", flags.schedule, recipe.schedule);
  check("--seed", flags.seed, recipe.seed);
  check("--freeze", flags.freeze, recipe.frozen);
  Require(!flags.freeze || flags.freeze->empty() == recipe.head_only, "--freeze", flags);
  Require(!flags.no_augmentation || (!recipe.flip && recipe.max_shift == 0), "--no-augmentation",
          flags);

  const Metadata& saved = trainer.model().metadata();
  const PictureFlags& given = flags.pictures;
  Require(flags.new_head.value_or(0) == 0 || *flags.new_head == std::ssize(saved.class_names),
          "--new-head", flags);
  Require(given.image_size.empty() || given.image_size == saved.image_size, "--image-size", flags);
  Require(given.preprocess.value_or(Preprocess::kAuto) == Preprocess::kAuto ||
              given.preprocess == saved.preprocess,
          "--preprocess", flags);
  const std::vector<std::string> labels = LabelsOf(given);
  Require(labels.size() <= saved.class_names.size() &&
              std::equal(labels.begin(), labels.end(), saved.class_names.begin()),
          "--labels", flags);
  const Metadata asked =
      WithPictureFlags(trainer.model(), {given.scale, given.mean, given.deviation}).metadata();
  Require(asked.mean == saved.mean, given.mean.empty() ? "--scale" : "--mean", flags);
  Require(asked.deviation == saved.deviation, given.deviation.empty() ? "--scale" : "--deviation",
          flags);
  return trainer;
}

data::LoadOptions OptionsToResume(const Trainer& trainer) {
  data::LoadOptions options = data::OptionsFor(trainer.model());
  options.seed = trainer.recipe().seed;
  // A model is also marked as one for digits if its pictures were such as they came.
  if (options.preprocess == Preprocess::kDigit && !trainer.recipe().data_id.starts_with(kAsDigits))
    options.preprocess = Preprocess::kResize;
  return options;
}

void CheckSameRun(const Trainer& trainer, const Model& start, const Dataset& train,
                  const TrainFlags& flags) {
  // A new head may have other names for its two weights.
  const std::vector<std::string> ours = trainer.model().weight_names();
  std::vector<std::string> theirs = start.weight_names();
  std::ranges::sort(theirs);
  const auto shared = std::ranges::count_if(
      ours, [&](const std::string& name) { return std::ranges::binary_search(theirs, name); });
  Require(shared + 2 >= std::max(std::ssize(ours), std::ssize(theirs)), "the model " + flags.model,
          flags);
  const std::string& id = trainer.recipe().data_id;
  const Preprocess preprocess = OptionsToResume(trainer).preprocess;
  Require(id.empty() || id == LabelsId(train, preprocess) || id == DataId(train, preprocess),
          "the data", flags);
  Say(Cat("tinyrt: resuming ", flags.out, " after step ", trainer.steps_done()));
}

}  // namespace tinyrt::tools
