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

std::string Describe(const Json& epoch, const std::string& title, double images_per_second) {
  const auto number = [&](const char* key) { return epoch[key].get<double>(); };
  std::string line = absl::StrFormat("%s  loss %.4f", title, number("loss"));
  if (epoch.contains("validation_loss"))
    absl::StrAppendFormat(&line, "  validation loss %.4f", number("validation_loss"));
  absl::StrAppendFormat(&line, "  test accuracy %.2f%%", 100 * number("test_accuracy"));
  if (epoch.contains("mean_iou"))
    absl::StrAppendFormat(&line, "  mean IoU %.3f", number("mean_iou"));
  return absl::StrFormat("%s  %.1fs  %.0f images/s", line, number("seconds"), images_per_second);
}

}  // namespace

TrainingRun::TrainingRun(const JobContext& context, Trainer trainer, const TrainingData& data,
                         const TrainJob& job)
    : context_(context),
      trainer_(std::move(trainer)),
      data_(data),
      job_(job),
      page_{Cat(job.model, " on ", data.name)} {}

const Evaluation& TrainingRun::EvaluateFirst() {
  before_ = Test().accuracy;
  context_.Say("before: test " + Figures(*page_.evaluation, data_.test));
  if (trainer_.recipe().validation > 0) trainer_.Validate(data_.train);
  return *page_.evaluation;
}

void TrainingRun::TrainHeadFirst(const Recipe& recipe) {
  context_.Say("tinyrt: training the head first, on the frozen model's features");
  Trainer head(trainer_.model(), recipe);
  const Stopwatch testing;
  if (!job_.max_steps) before_ = head.Evaluate(data_.test).accuracy;
  testing_seconds_ += testing.seconds();
  const Stopwatch training;
  while (!head.done()) head.TrainEpoch(data_.train);
  training_seconds_ += training.seconds();
  if (job_.max_steps) return;
  head_accuracy_ = head.Evaluate(data_.test).accuracy;
  page_.accuracy.push_back({0, 100 * *head_accuracy_});
  context_.Say(absl::StrFormat("head only: test accuracy %.2f%%  %.1fs", 100 * *head_accuracy_,
                               training.seconds()));
  if (recipe.validation > 0) trainer_.Validate(data_.train);
}

Report TrainingRun::Train() {
  context_.host.CatchInterrupts();
  Json epochs = Json::array();
  std::optional<Progress> last;
  bool tested = false;
  while (!trainer_.done() && !MustStop()) {
    // Testing first keeps weights that have just diverged from replacing a good checkpoint.
    try {
      last = TrainEpoch();
      tested = !MustStop();
      if (tested) epochs.push_back(Judge(*last));
    } catch (const Error& error) {
      // These errors leave the weights intact, so the run is saved: a picture file has vanished,
      // say, or the evaluation ran out of memory.
      const ErrorCode code = error.code();
      const bool sound = code == ErrorCode::kNotFound || code == ErrorCode::kBadFile ||
                         code == ErrorCode::kIo || code == ErrorCode::kOutOfMemory;
      if (sound && trainer_.images_per_second() > 0) SaveUntested();
      throw;
    }
    tested ? Save() : SaveUntested();
    if (!tested) break;
    context_.Say(Describe(epochs.back(), Title(*last), trainer_.images_per_second()));
  }

  const Model kept = tested ? KeepBest() : trainer_.model();
  const std::string summary = Summary(last, tested);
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
  report.trained = {context_.runtime, kept};
  report.json["training_seconds"] = training_seconds_;
  if (head_accuracy_) report.json["head_accuracy"] = *head_accuracy_;
  if (trainer_.recipe().validation > 0) report.json["best_epoch"] = trainer_.best_epoch();
  if (tested) {
    report.json["test_accuracy"] = page_.evaluation->accuracy;
    if (data_.test.has_masks()) report.json["mean_iou"] = page_.evaluation->mean_iou;
    for (const std::string& warning :
         WarningsOfRun(*page_.evaluation, losses_, trainer_.recipe())) {
      context_.Say("tinyrt: warning: " + warning);
      page_.facts.emplace_back("Warning", warning);
    }
  }
  if (before_) report.json["accuracy_before"] = *before_;
  if (last) {
    report.text += job_.out.empty() ? "not saved; --out FILE.safetensors keeps the model\n"
                                    : Cat("saved to ", job_.out,
                                          tested ? "" : "; --resume goes on from there", "\n");
    page_.model = kept;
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

const Evaluation& TrainingRun::Test() {
  const Stopwatch watch;
  page_.evaluation.reset();  // Free the old confusion matrix first, since it may be large.
  // Six views of each picture take six times as long, so only the last test has them.
  Metadata plain = trainer_.model().metadata();
  page_.evaluation = std::exchange(plain.test_augmentation, false) && !trainer_.done()
                         ? Evaluate(trainer_.model().WithMetadata(plain), data_.test)
                         : trainer_.Evaluate(data_.test);
  page_.accuracy.push_back(
      {static_cast<double>(trainer_.epochs_done()), 100 * page_.evaluation->accuracy});
  testing_seconds_ += watch.seconds();
  return *page_.evaluation;
}

Json TrainingRun::Judge(const Progress& progress) {
  Json epoch = {{"loss", progress.loss}, {"test_accuracy", 0}, {"seconds", progress.seconds}};
  if (trainer_.recipe().validation > 0) {
    const Stopwatch watch;
    const Evaluation held_out = trainer_.Validate(data_.train);
    epoch["validation_accuracy"] = held_out.accuracy;
    epoch["validation_loss"] = held_out.loss;
    testing_seconds_ += watch.seconds();
  }
  const Evaluation& result = Test();
  epoch["test_accuracy"] = result.accuracy;
  if (data_.test.has_masks()) epoch["mean_iou"] = result.mean_iou;
  losses_.push_back({progress.loss, result.loss});
  return epoch;
}

// The model of the epoch that was best on the validation data. The test results become its own.
Model TrainingRun::KeepBest() {
  const int best = trainer_.best_epoch();
  if (trainer_.epochs_done() < trainer_.recipe().epochs)
    context_.Say(Cat("tinyrt: stopped early, after ", trainer_.recipe().patience,
                     " epoch(s) without a lower validation loss"));
  if (best == trainer_.epochs_done()) return trainer_.model();
  context_.Say(Cat("tinyrt: the validation loss was lowest ",
                   best > 0 ? Cat("after epoch ", best) : "before epoch 1",
                   ", so that model is kept"));
  Model model = trainer_.best_model();
  page_.evaluation.reset();
  page_.evaluation = Evaluate(model, data_.test);
  return model;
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

std::string TrainingRun::Summary(const std::optional<Progress>& last, bool tested) const {
  if (!last) {
    return Cat(
        "nothing to do: the run is at step ", trainer_.steps_done(), " already",
        trainer_.epochs_done() == trainer_.recipe().epochs ? "; a larger --epochs goes on" : "");
  }
  std::string text = tested ? Cat("test ", Figures(*page_.evaluation, data_.test), " on ",
                                  data_.name, " after ", trainer_.steps_done(), " steps")
                            : absl::StrFormat("%s after %d steps with loss %.4f",
                                              interrupted_ ? "interrupted" : "stopped",
                                              trainer_.steps_done(), last->loss);
  if (tested && trainer_.model().metadata().test_augmentation)
    text += " (with six views of each picture)";
  if (before_ && tested) absl::StrAppendFormat(&text, " (%.2f%% before)", 100 * *before_);
  return absl::StrFormat("%s, at %.0f images/s on %s", text, trainer_.images_per_second(),
                         context_.runtime.device().name);
}

void TrainingRun::WritePage(const std::string& summary) {
  const Recipe& recipe = trainer_.recipe();
  page_.facts.insert(
      page_.facts.begin(),
      {{"Result", summary},
       {"Data", Describe(data_)},
       {"Recipe", Cat(recipe.epochs, " epochs in batches of ", recipe.batch_size,
                      ", learning rate ", recipe.learning_rate, ", seed ", recipe.seed)},
       {"Device", context_.runtime.device().description}});
  page_.seconds = {{"Reading the data", data_.seconds},
                   {"Training", training_seconds_},
                   {"Testing", testing_seconds_},
                   {"Saving", saving_seconds_}};
  if (!job_.compute.profile.empty()) page_.profile = context_.runtime.ProfileTable();
  context_.WriteFile("--report", job_.report, Render(page_, data_));
  context_.Say("tinyrt: the report is in " + job_.report);
}

}  // namespace tinyrt::jobs
