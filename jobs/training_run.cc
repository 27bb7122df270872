#include "jobs/training_run.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "common/text.h"
#include "jobs/pictures.h"

namespace tinyrt::jobs {
namespace {

// The time between checkpoints within a long epoch.
constexpr double kSecondsPerSave = 300;
constexpr int64_t kLossPointsPerEpoch = 50;

// Builds the loss curve. TrainEpoch() reports a running mean, from which this recovers the mean
// loss of each interval of steps.
class LossSampler {
 public:
  void Add(const Progress& progress, int64_t steps_run, Curve& curve) {
    // On a GPU the loss is not read back after every step. `progress.seconds` changes only when it
    // is.
    const bool fresh = progress.seconds != std::exchange(seconds_, progress.seconds);
    const bool due = (steps_run - steps_) * kLossPointsPerEpoch >= progress.steps ||
                     progress.step == progress.steps;
    if (!fresh || !due) return;
    const double sum = progress.loss * static_cast<double>(steps_run);
    curve.push_back({progress.epoch - 1 +
                         static_cast<double>(progress.step) / static_cast<double>(progress.steps),
                     std::max(0.0, sum - sum_) / static_cast<double>(steps_run - steps_)});
    steps_ = steps_run;
    sum_ = sum;
  }

 private:
  double seconds_ = 0;
  int64_t steps_ = 0;
  double sum_ = 0;
};

}  // namespace

TrainingRun::TrainingRun(const JobContext& context, Trainer trainer, const TrainingData& data,
                         const TrainJob& job)
    : context_(context),
      trainer_(std::move(trainer)),
      data_(data),
      job_(job),
      page_{Cat(job.model, " on ", data.name)} {}

const Evaluation& TrainingRun::EvaluateFirst() {
  before_ = Test();
  context_.Say(absl::StrFormat("before: test accuracy %.2f%%", 100 * *before_));
  return *page_.evaluation;
}

Report TrainingRun::Train() {
  context_.host.CatchInterrupts();
  Json epochs = Json::array();
  std::optional<Progress> last;
  std::optional<double> accuracy;
  while (trainer_.epochs_done() < trainer_.recipe().epochs && !MustStop()) {
    // Testing first keeps weights that have just diverged from replacing a good checkpoint.
    try {
      last = TrainEpoch();
      accuracy = MustStop() ? std::nullopt : std::optional(Test());
    } catch (const Error& error) {
      // These errors leave the weights intact, so the run is saved: a picture file has vanished,
      // say, or the evaluation ran out of memory.
      const ErrorCode code = error.code();
      const bool sound = code == ErrorCode::kNotFound || code == ErrorCode::kBadFile ||
                         code == ErrorCode::kIo || code == ErrorCode::kOutOfMemory;
      if (sound && trainer_.images_per_second() > 0) SaveUntested();
      throw;
    }
    accuracy ? Save() : SaveUntested();
    if (!accuracy) break;
    epochs.push_back(
        {{"loss", last->loss}, {"test_accuracy", *accuracy}, {"seconds", last->seconds}});
    context_.Say(absl::StrFormat("%s  loss %.4f  test accuracy %.2f%%  %.1fs  %.0f images/s",
                                 Title(*last), last->loss, 100 * *accuracy, last->seconds,
                                 trainer_.images_per_second()));
  }

  const std::string summary = Summary(last, accuracy);
  Report report = {{{"device", context_.runtime.device().name},
                    {"precision", NameOf(context_.runtime.precision())},
                    {"ranks", context_.runtime.ranks()},
                    {"dataset", data_.name},
                    {"train_examples", data_.train.size()},
                    {"test_examples", data_.test.size()},
                    {"class_names", data_.train.class_names},
                    {"skipped", ToJson(data_.skipped)},
                    {"steps", trainer_.steps_done()},
                    {"images_per_second", trainer_.images_per_second()},
                    {"loss", last ? Json(last->loss) : Json()},
                    {"epochs", epochs}},
                   summary + "\n",
                   interrupted_ ? kInterrupted : kDone};
  report.trained = {context_.runtime, trainer_.model()};
  if (before_) report.json["accuracy_before"] = *before_;
  if (last) {
    report.text += job_.out.empty() ? "not saved; --out FILE.safetensors keeps the model\n"
                                    : Cat("saved to ", job_.out,
                                          accuracy ? "" : "; --resume goes on from there", "\n");
    if (!job_.report.empty()) WritePage(summary);
  }
  return report;
}

bool TrainingRun::MustStop() {
  interrupted_ = context_.runtime.OnAnyRank(context_.host.Interrupted());
  return interrupted_ || (job_.max_steps && trainer_.steps_done() >= *job_.max_steps);
}

std::string TrainingRun::Title(const Progress& progress) const {
  return Cat("epoch ", progress.epoch, "/", trainer_.recipe().epochs);
}

Progress TrainingRun::TrainEpoch() {
  const auto bar = context_.host.NewProgressBar();
  LossSampler losses;
  const int64_t first_step = trainer_.steps_done();
  const double saving_before = saving_seconds_;
  const Progress done = trainer_.TrainEpoch(data_.train, [&](const Progress& progress) {
    const int64_t steps_run = trainer_.steps_done() - first_step;
    if (!job_.report.empty()) losses.Add(progress, steps_run, page_.loss);
    if (bar->Due()) Show(*bar, progress, steps_run);
    if (since_saved_.seconds() > kSecondsPerSave) SaveUntested();
    return !MustStop();
  });
  training_seconds_ += std::max(0.0, done.seconds - (saving_seconds_ - saving_before));
  return done;
}

void TrainingRun::Show(ProgressBar& bar, const Progress& progress, int64_t steps_timed) const {
  const Recipe& recipe = trainer_.recipe();
  const double step_seconds = progress.seconds / static_cast<double>(steps_timed);
  const int64_t all_steps = progress.steps * recipe.epochs;
  const int64_t left =
      std::min(all_steps, job_.max_steps.value_or(all_steps)) - trainer_.steps_done();
  bar.Show(Title(progress),
           static_cast<double>(progress.step) / static_cast<double>(progress.steps),
           absl::StrFormat("loss %.4f  %.0f images/s  %s left", progress.loss,
                           recipe.batch_size / step_seconds,
                           FormatDuration(step_seconds * static_cast<double>(left))));
}

double TrainingRun::Test() {
  const Stopwatch watch;
  page_.evaluation.reset();  // Free the old confusion matrix first, since it may be large.
  page_.evaluation = Evaluate(trainer_.model(), data_.test);
  page_.accuracy.push_back(
      {static_cast<double>(trainer_.epochs_done()), 100 * page_.evaluation->accuracy});
  testing_seconds_ += watch.seconds();
  return page_.evaluation->accuracy;
}

void TrainingRun::Save() {
  since_saved_ = {};
  if (!job_.out.empty()) trainer_.Save(job_.out);
  saving_seconds_ += since_saved_.seconds();
}

void TrainingRun::SaveUntested() {
  // The last loss predates the last update, which may have made the weights so large that the
  // scores overflow. Classifying one picture detects that. The picture is blank, since the data may
  // no longer be readable.
  Shape shape = data_.train.picture_shape();
  shape.insert(shape.begin(), 1);
  try {
    if (!job_.out.empty()) Classifier(trainer_.model()).Probabilities(Tensor(DType::kUint8, shape));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kDiverged) throw;  // After any other error, still save.
  }
  Save();
}

std::string TrainingRun::Summary(const std::optional<Progress>& last,
                                 std::optional<double> accuracy) const {
  if (!last) return Cat("nothing to do: the run is at step ", trainer_.steps_done(), " already");
  std::string text = accuracy ? absl::StrFormat("test accuracy %.2f%% on %s after %d steps",
                                                100 * *accuracy, data_.name, trainer_.steps_done())
                              : absl::StrFormat("%s after %d steps with loss %.4f",
                                                interrupted_ ? "interrupted" : "stopped",
                                                trainer_.steps_done(), last->loss);
  if (before_ && accuracy) absl::StrAppendFormat(&text, " (%.2f%% before)", 100 * *before_);
  return absl::StrFormat("%s, at %.0f images/s on %s", text, trainer_.images_per_second(),
                         context_.runtime.device().name);
}

void TrainingRun::WritePage(const std::string& summary) {
  const Recipe& recipe = trainer_.recipe();
  page_.facts = {{"Result", summary},
                 {"Data", Describe(data_)},
                 {"Recipe", Cat(recipe.epochs, " epochs in batches of ", recipe.batch_size,
                                ", learning rate ", recipe.learning_rate, ", seed ", recipe.seed)},
                 {"Device", context_.runtime.device().description}};
  page_.seconds = {{"Reading the data", data_.seconds},
                   {"Training", training_seconds_},
                   {"Testing", testing_seconds_},
                   {"Saving", saving_seconds_}};
  if (!job_.compute.profile.empty()) page_.profile = context_.runtime.ProfileTable();
  context_.WriteFile("--report", job_.report, Render(page_, data_));
  context_.Say("tinyrt: the report is in " + job_.report);
}

}  // namespace tinyrt::jobs
