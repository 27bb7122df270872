// Fine-tuning: the steps of `tinyrt train` that apply to a model with weights of its own.
#ifndef TINYRT_JOBS_TUNING_H_
#define TINYRT_JOBS_TUNING_H_

#include "jobs/context.h"
#include "models/samples.h"

namespace tinyrt::jobs {

// Loads the model file, or if `sample` is not null, that network with the weights that --weights
// names. Applies the picture flags. If the model ends in features, sets `job.new_head`.
Model LoadToTune(const JobContext& context, const Sample* sample, TrainJob& job);

// Whether the model must get a new head although the job does not ask for one: it has other classes
// than `data`, but no names by which they could be matched.
bool NeedsNewHead(const Model& model, const Dataset& data);

// Adapts `model` to `data`. It gets a new head if the job asks for one, and the class names and
// preprocessing of `seen`, the data's metadata. It takes the picture size of `seen` unless it has
// its own.
Model FitToData(const JobContext& context, const Model& model, const Dataset& data, Metadata seen,
                const TrainJob& job);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_TUNING_H_
