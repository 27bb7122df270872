#include "jobs/tuning.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>

#include "absl/strings/numbers.h"
#include "api/companions.h"
#include "common/text.h"
#include "jobs/pictures.h"
#include "jobs/text.h"
#include "jobs/training_data.h"

namespace tinyrt::jobs {
namespace {

namespace fs = std::filesystem;

fs::path FindWeights(const JobContext& context, const TrainJob& job) {
  std::error_code error;
  fs::path given = job.weights;
  if (fs::is_directory(given, error)) return given / "model.safetensors";
  const bool hub_name = std::ranges::count(job.weights, '/') == 1 && given.is_relative() &&
                        !job.weights.starts_with('.') && given.extension() != ".safetensors";
  if (!hub_name || fs::exists(given, error)) return given;
  const fs::path folder = data::CachePath(job.weights);
  if (job.download) {
    if (context.runtime.rank() == 0) Download(context, job.weights, folder);
    context.runtime.OnAnyRank(false);
  }
  if (fs::exists(folder / "model.safetensors", error)) return folder / "model.safetensors";
  throw Error(ErrorCode::kNotFound,
              Cat("--weights ", job.weights, " is no file, and is not in ", folder.string(),
                  ". Add --download to fetch it from the Hugging Face hub"));
}

// Its head stays random, since it is replaced anyway. A run that resumes has its weights already.
Model LoadPretrained(const JobContext& context, const Sample& sample, const TrainJob& job) {
  GraphBuilder graph;
  Model model = graph.Build(
      context.runtime,
      {sample.network(graph.Input("image", {kFreeAxis, 3, kFreeAxis, kFreeAxis}), 2, 1)},
      {.mean = {0.485F, 0.456F, 0.406F}, .deviation = {0.229F, 0.224F, 0.225F}});  // ImageNet's.
  if (job.resume) return model;
  const fs::path path = FindWeights(context, job);
  std::map<std::string, Tensor> tensors = LoadTensors(path);
  const auto misfit = [&](const std::string& why) {
    return Error(ErrorCode::kBadFile,
                 Cat(path.string(), ": it is not ", sample.name, " with timm's names, such as ",
                     sample.weights, ": ", why));
  };
  for (const std::string& name : model.weight_names()) {
    const auto found = tensors.extract(name);
    if (name.starts_with("fc.")) continue;
    if (!found) throw misfit("it lacks " + name);
    if (const Shape wanted = model.GetWeight(name).shape(); found.mapped().shape() != wanted)
      throw misfit(Cat(name, " has the shape ", found.mapped().shape(), ", not ", wanted));
    model.SetWeight(name, found.mapped().As(DType::kFloat32));
  }
  for (const auto& [name, tensor] : tensors) {
    if (name.ends_with(".weight")) throw misfit("it also has " + name);
  }
  return model;
}

bool GivesScores(const Model& model) {
  try {
    return Classifier(model).classes() > 0;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return false;
  }
}

}  // namespace

Model LoadToTune(const JobContext& context, const Sample* sample, TrainJob& job) {
  Model model = sample != nullptr ? LoadPretrained(context, *sample, job)
                                  : Model::Load(context.runtime, job.model);
  Classifier(model).picture_shape();  // Throws unless the model takes pictures.
  const bool features = !GivesScores(model);
  if (features) model = model.WithNewHead({"0", "1"});
  if (features || sample != nullptr) job.new_head = job.new_head.value_or(0);
  PictureOptions pictures = job.pictures;
  // These labels name the new classes, and not those of the model file.
  if (job.new_head || job.resume) pictures.labels.clear();
  return WithPictureOptions(context, model, pictures);
}

bool NeedsNewHead(const Model& model, const Dataset& data) {
  const auto is_number = [](const std::string& name) {
    int64_t ignored = 0;
    return absl::SimpleAtoi(name, &ignored);
  };
  return !data.has_masks() && model.metadata().class_names.empty() &&
         !std::ranges::all_of(data.class_names, is_number) &&
         std::ssize(data.class_names) != Classifier(model).classes();
}

Model FitToData(const JobContext& context, const Model& model, const Dataset& data, Metadata seen,
                const TrainJob& job) {
  seen.mean = model.metadata().mean;
  seen.deviation = model.metadata().deviation;
  // Pictures from arrays are not resized on loading; the graph resizes them to the model's size.
  const Classifier classifier(model);
  if (const Shape shape = classifier.picture_shape(); shape[1] > 0 && shape[2] > 0)
    seen.image_size = {shape[1], shape[2]};
  // A network that halves a picture five times needs more than a few dozen pixels.
  constexpr int64_t kLeastSide = 64;
  if (const int64_t side = std::ranges::min(seen.image_size);
      !job.weights.empty() && job.pictures.image_size.empty() && side < kLeastSide) {
    for (int64_t& size : seen.image_size) size = size * 2 * kLeastSide / side;
    context.Say(Cat("tinyrt: the pictures are enlarged to ", seen.image_size[1], "x",
                    seen.image_size[0], "; --image-size chooses"));
  }
  std::vector<std::string>& names = seen.class_names;
  if (job.new_head && data.has_masks())
    throw UsageError("--new-head is for a classifier, and this data has masks");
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
  const auto labels = data.has_masks() ? std::span<const int64_t>() : data.labels.values<int64_t>();
  const int64_t used =
      data.has_masks() ? std::ssize(names) : std::ssize(std::set(labels.begin(), labels.end()));
  const int64_t classes = classifier.classes();
  const std::string advice = Cat("the model has ", classes, " classes and the data ", used,
                                 "; --new-head fits it to the data");
  if (classes < used) throw Error(ErrorCode::kInvalidArgument, advice);
  if (classes > used) context.Say("tinyrt: " + advice);
  while (std::ssize(names) < classes) names.push_back(Cat(names.size()));
  return model.WithMetadata(seen);
}

}  // namespace tinyrt::jobs
