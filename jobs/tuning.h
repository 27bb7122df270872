// What `tinyrt train` does for a model file, and not for a sample.
#ifndef TINYRT_JOBS_TUNING_H_
#define TINYRT_JOBS_TUNING_H_

#include "jobs/context.h"

namespace tinyrt::jobs {

// Gentle enough to keep what the model has learnt. A head that is new, or alone, learns faster.
Recipe TuningRecipe(const TrainJob& job);

// The file, with what the flags say of its pictures.
Model LoadToTune(const JobContext& context, const TrainJob& job);

// With a new head if that is asked for, with the size and preprocessing of `seen`, and with the
// data's class names if they are its classes.
Model FitToData(const JobContext& context, const Model& model, const Dataset& data, Metadata seen,
                const TrainJob& job);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_TUNING_H_
