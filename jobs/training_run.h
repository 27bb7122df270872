// The epochs of `tinyrt train`: their progress, evaluation and checkpoints.
#ifndef TINYRT_TOOLS_TRAINING_RUN_H_
#define TINYRT_TOOLS_TRAINING_RUN_H_

#include <optional>
#include <string>

#include "common/stopwatch.h"
#include "tools/command.h"
#include "tools/console.h"
#include "tools/page.h"
#include "tools/training_data.h"

namespace tinyrt::tools {

class TrainingRun {
 public:
  TrainingRun(Runtime runtime, Trainer trainer, const TrainingData& data, const TrainFlags& flags);

  // For a model that has been trained before.
  const Evaluation& EvaluateFirst();

  Report Train();

 private:
  bool MustStop();  // The ranks agree on it.
  std::string Title(const Progress& progress) const;
  Progress TrainEpoch();
  void Show(ProgressLine& line, const Progress& progress, int64_t steps_timed) const;
  double Test();
  void Save();
  void SaveUntested();  // Throws instead if the weights have diverged.
  std::string Summary(const std::optional<Progress>& last, std::optional<double> accuracy) const;
  void WritePage(const std::string& summary);

  Runtime runtime_;
  Trainer trainer_;
  const TrainingData& data_;
  const TrainFlags& flags_;
  bool interrupted_ = false;
  std::optional<double> before_;
  Page page_;
  Stopwatch since_saved_;
  double training_seconds_ = 0;
  double testing_seconds_ = 0;
  double saving_seconds_ = 0;
};

}  // namespace tinyrt::tools

#endif  // TINYRT_TOOLS_TRAINING_RUN_H_
