// The epochs of a training job: their progress, evaluation and checkpoints.
#ifndef TINYRT_JOBS_TRAINING_RUN_H_
#define TINYRT_JOBS_TRAINING_RUN_H_

#include <optional>
#include <string>
#include <vector>

#include "common/stopwatch.h"
#include "jobs/advice.h"
#include "jobs/context.h"
#include "jobs/page.h"
#include "jobs/text.h"
#include "jobs/training_data.h"

namespace tinyrt::jobs {

class TrainingRun {
 public:
  TrainingRun(const JobContext& context, Trainer trainer, const TrainingData& data,
              const TrainJob& job);

  // Measures the test accuracy before training starts, for a pretrained model.
  const Evaluation& EvaluateFirst();
  // Fits a new head to the other layers as they are, so that its errors do not upset them.
  void TrainHeadFirst(const Recipe& recipe);

  Report Train();

 private:
  bool MustStop();  // Gives the same answer on every rank.
  std::string Title(const Progress& progress) const;
  Progress TrainEpoch();
  void Show(ProgressBar& bar, const Progress& progress, int64_t steps_timed) const;
  const Evaluation& Test();
  Json Judge(const Progress& progress);  // Evaluates the epoch that has just ended, and reports it.
  Model KeepBest();
  void Save();
  void SaveUntested();  // Saves weights that were not evaluated. Throws if they have diverged.
  std::string Summary(const std::optional<Progress>& last, bool tested) const;
  void WritePage(const std::string& summary);

  const JobContext& context_;
  Trainer trainer_;
  const TrainingData& data_;
  const TrainJob& job_;
  bool interrupted_ = false;
  std::optional<double> before_;
  std::optional<double> head_accuracy_;
  std::vector<EpochLosses> losses_;
  Page page_;
  Stopwatch since_saved_;
  double training_seconds_ = 0;
  double testing_seconds_ = 0;
  double saving_seconds_ = 0;
};

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_TRAINING_RUN_H_
