#include "tools/pictures.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/text.h"
#include "tools/console.h"

namespace tinyrt::tools {
namespace {

bool GivesScaling(const PictureFlags& flags) {
  return flags.scale || !flags.mean.empty() || !flags.deviation.empty();
}

// As that of a file from another program, which has not recorded its preprocessing.
bool IsSilentOnScaling(const Metadata& metadata) {
  const Metadata defaults;
  return metadata.mean == defaults.mean && metadata.deviation == defaults.deviation &&
         metadata.preprocess == defaults.preprocess;
}

// TensorFlow's ImageNet models have a class "background" before the usual 1,000, and lists of
// labels come with it or without. Returns whether that is the difference, and mends it.
bool FitBackground(std::vector<std::string>& names, int64_t classes) {
  const bool listed = absl::StrContains(absl::AsciiStrToLower(names[0]), "background");
  if (std::ssize(names) != (listed ? classes + 1 : classes - 1) || names.size() < 2) return false;
  if (listed) {
    names.erase(names.begin());
    Say("tinyrt: the model has no score for the first of --labels, which is the background");
  } else {
    names.insert(names.begin(), "background");
    Say("tinyrt: the model has one score more than --labels has names, so its first is taken to be "
        "the background; if it is another, add a name in its place");
  }
  return true;
}

}  // namespace

std::vector<std::string> LabelsOf(const PictureFlags& flags) {
  if (flags.labels.empty()) return {};
  std::error_code error;
  if (flags.labels.find(',') == std::string::npos || std::filesystem::exists(flags.labels, error))
    return data::LoadClassNames(flags.labels);
  std::vector<std::string> names = absl::StrSplit(flags.labels, ',');
  for (std::string& name : names) absl::StripAsciiWhitespace(&name);
  return names;
}

Model WithPictureFlags(const Model& model, const PictureFlags& flags) {
  if (flags == PictureFlags()) return model;
  Metadata metadata = model.metadata();
  // A model's metadata is for pixels from 0 to 1, so another scale goes into the other two.
  const auto set = [&](std::vector<float>& list, const std::vector<float>& given, float plain) {
    if (given.empty() && !flags.scale) return;
    list = given.empty() ? std::vector{plain} : given;
    for (float& value : list) value /= flags.scale ? 255 * *flags.scale : 1;
  };
  set(metadata.mean, flags.mean, 0);
  set(metadata.deviation, flags.deviation, 1);
  metadata.preprocess = flags.preprocess.value_or(metadata.preprocess);
  if (!flags.image_size.empty()) metadata.image_size = flags.image_size;
  if (!flags.labels.empty()) metadata.class_names = LabelsOf(flags);

  Model changed = model.WithMetadata(metadata);
  const Classifier classifier(changed);
  const Shape shape = classifier.picture_shape();
  if (!flags.image_size.empty() && flags.image_size != Shape{shape[1], shape[2]}) {
    throw UsageError(
        Cat("--image-size cannot change this model, which takes only ", shape[2], "x", shape[1]));
  }
  if (!flags.labels.empty() && std::ssize(metadata.class_names) != classifier.classes()) {
    if (FitBackground(metadata.class_names, classifier.classes()))
      return model.WithMetadata(metadata);
    throw UsageError(Cat("--labels gives ", metadata.class_names.size(),
                         " names, but the model has ", classifier.classes(), " classes"));
  }
  return changed;
}

Model WithScalingOf(const data::Loaded& data, const Model& model, const PictureFlags& flags) {
  Metadata metadata = model.metadata();
  if (data.mean.empty() || GivesScaling(flags) || !IsSilentOnScaling(metadata)) return model;
  Say("tinyrt: the model is given those standardised values; --mean and --deviation choose others");
  metadata.mean = data.mean;
  metadata.deviation = data.deviation;
  return model.WithMetadata(metadata);
}

void NoteScaling(const Model& model, const PictureFlags& flags) {
  if (GivesScaling(flags) || model.inputs()[0].dtype == DType::kUint8) return;
  if (model.metadata().deviation == std::vector{1 / 255.0F}) {
    Say("tinyrt: the model takes pixels from 0 to 255, by its own account; --scale chooses");
  } else if (IsSilentOnScaling(model.metadata())) {
    Say("tinyrt: the model does not say how to scale its pixels, so they go from 0 to 1; --scale, "
        "--mean and --deviation choose");
  }
}

data::Loaded LoadData(const std::string& path, data::LoadOptions options, const DataFlags& flags,
                      const Runtime& runtime) {
  ProgressLine line;
  options.label_column = flags.label_column;
  if (flags.memory_mebibytes) options.memory_bytes = *flags.memory_mebibytes << 20;
  options.threads = runtime.threads();
  options.on_progress = [&](int64_t done, int64_t total) {
    if (line.Due())
      line.Show("reading", static_cast<double>(done) / static_cast<double>(total),
                Cat(done, " of ", total));
  };
  data::Loaded loaded = data::Load(path, options);
  for (const auto& [file, reason] : loaded.skipped)
    Say(OneLine(Cat("tinyrt: skipped ", file, ": ", reason)));
  if (!loaded.skipped.empty())
    Say(Cat("tinyrt: skipped ", loaded.skipped.size(), " file(s) in all"));
  for (const std::string& note : loaded.notes) Say(OneLine("tinyrt: " + note));
  if (loaded.train.read || loaded.test.read) {
    Say(Cat("tinyrt: the pixels take more than ", FormatBytes(options.memory_bytes),
            ", so the rest are read as they are needed; --data-memory sets that"));
  }
  return loaded;
}

Json ToJson(const std::vector<data::SkippedFile>& skipped) {
  Json list = Json::array();
  for (const auto& [file, reason] : skipped) list.push_back({{"file", file}, {"reason", reason}});
  return list;
}

void HintIfAtChance(const Evaluation& result, const Model& model) {
  // Always naming the commonest class gets this much right.
  int64_t commonest = 0;
  for (const std::vector<int64_t>& row : result.confusion)
    commonest = std::max(commonest, std::reduce(row.begin(), row.end()));
  const double chance = static_cast<double>(commonest) / static_cast<double>(result.examples);
  if (result.accuracy >= chance + 0.15 * (1 - chance)) return;
  const Metadata& metadata = model.metadata();
  Say(Cat("tinyrt: that is little better than guessing. The model was given (pixel / 255 - ",
          Describe(metadata.mean), ") / ", Describe(metadata.deviation),
          ".\n"
          "        If it was trained otherwise, give --scale (1 for pixels up to 255), --mean and "
          "--deviation.\n"
          "        If its classes are in another order, give --labels."));
}

}  // namespace tinyrt::tools
