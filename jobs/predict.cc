// The job that classifies picture files.
#include <set>

#include "absl/strings/str_format.h"
#include "common/text.h"
#include "jobs/context.h"
#include "jobs/pictures.h"
#include "jobs/saved_inputs.h"
#include "jobs/text.h"
#include "tinyrt/data.h"

namespace tinyrt::jobs {
namespace {

void Add(const std::string& file, const data::Prediction& prediction, Report& report) {
  const bool blank = prediction.top.empty();
  Json top = Json::array();
  std::string line = Cat(file, ": ", blank ? "blank" : "");
  for (const auto& [label, index, probability] : prediction.top) {
    absl::StrAppendFormat(&line, "%s%s (%.1f%%)",
                          top.empty()       ? ""
                          : top.size() == 1 ? "   then "
                                            : ", ",
                          label, 100 * probability);
    top.push_back({{"label", label}, {"index", index}, {"probability", probability}});
  }
  report.text += OneLine(line) + "\n";
  report.json["predictions"].push_back({{"file", file},
                                        {"label", blank ? "blank" : prediction.top[0].label},
                                        {"probability", blank ? 0 : prediction.top[0].probability},
                                        {"top", top},
                                        {"blank", blank},
                                        {"preprocessing", prediction.steps}});
}

}  // namespace

Report Run(const PredictJob& job, Host& host) {
  const std::vector<std::string> inputs = SavedInputFiles(job);
  return WithRuntime(job.compute, host, [&](const JobContext& context) {
    const Model model =
        WithPictureOptions(context, Model::Load(context.runtime, job.model), job.pictures);
    data::Predictor predictor(model, job.top);
    NoteScaling(context, model, job.pictures);
    Report report = {{{"device", context.runtime.device().name}, {"predictions", Json::array()}},
                     ""};
    std::vector<data::SkippedFile> skipped;
    std::set<std::string> said;
    for (size_t i = 0; i < job.images.size(); ++i) {
      const std::string& file = job.images[i];
      data::Prediction prediction;
      try {
        prediction = predictor.FromFile(file);
      } catch (const Error& error) {
        // Skip only errors about this file. An error in the model would recur for every picture.
        const std::string_view message = error.what();
        if (job.images.size() == 1 || !message.starts_with(file + ": ")) throw;
        context.Say(Cat("tinyrt: skipped ", OneLine(message)));
        skipped.push_back({file, std::string(message.substr(file.size() + 2))});
        continue;
      }
      if (!prediction.top.empty() && said.insert(prediction.steps).second)
        context.Say(
            Cat("tinyrt: ", OneLine(file), " was ", prediction.steps,
                said.size() == 1 ? "; --preprocess chooses, and --save-input shows it" : ""));
      if (!inputs.empty()) SaveInput(inputs[i], prediction.input);
      Add(file, prediction, report);
    }
    report.json["skipped"] = ToJson(skipped);
    report.exit_code = skipped.empty() ? kDone : kFailed;
    return report;
  });
}

}  // namespace tinyrt::jobs
