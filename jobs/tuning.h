// Fine-tuning: the steps of `tinyrt train` that apply to a model file, and not to a sample network.
#ifndef TINYRT_JOBS_TUNING_H_
#define TINYRT_JOBS_TUNING_H_

#include "jobs/context.h"

namespace tinyrt::jobs {

// A recipe whose learning rate is low enough to keep what the model has learnt. The head gets a
// higher rate if it is new, or if it is the only layer that trains.
Recipe TuningRecipe(const TrainJob& job);

// Loads the model file, and applies the picture flags to it.
Model LoadToTune(const JobContext& context, const TrainJob& job);

// Adapts `model` to `data`. It gets a new head if the job asks for one, and the class names and
// preprocessing of `seen`, the data's metadata. It takes the picture size of `seen` unless it has
// its own.
Model FitToData(const JobContext& context, const Model& model, const Dataset& data, Metadata seen,
                const TrainJob& job);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_TUNING_H_
