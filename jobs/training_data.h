// Decides which data `tinyrt train` uses, and says so.
#ifndef TINYRT_JOBS_TRAINING_DATA_H_
#define TINYRT_JOBS_TRAINING_DATA_H_

#include <string>

#include "jobs/context.h"
#include "tinyrt/data.h"

namespace tinyrt::jobs {

struct TrainingData : data::Loaded {
  std::string name;    // "mnist", "mnist-sample", "cifar10", or the path that --data gave.
  double seconds = 0;  // To read it.
};

// "480 training and 120 test images of 64x64 in colour, in 3 classes"
std::string Describe(const data::Loaded& data);

// --data if it is given, with no fallback. Otherwise the cache's copy of `data_set`; if there is
// none, a download if that is allowed, and else for MNIST the built-in sample. A model file has
// no `data_set`.
TrainingData FindTrainingData(const JobContext& context, const std::string& data_set,
                              const data::LoadOptions& options, const TrainJob& job);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_TRAINING_DATA_H_
