// What `tinyrt train --resume` checks before it goes on.
#ifndef TINYRT_JOBS_RESUME_H_
#define TINYRT_JOBS_RESUME_H_

#include <string>

#include "jobs/context.h"
#include "tinyrt/data.h"

namespace tinyrt::jobs {

// Identifies the training data, for Recipe::data_id: whether the pictures were prepared as digits,
// a hash of the labels in order, and a hash of some pictures of each class.
std::string DataId(const Dataset& train, Preprocess preprocess);

// Loads the run from the checkpoint that --out names. A larger --epochs lengthens it. Throws if
// another flag contradicts it.
Trainer Resume(const JobContext& context, const TrainJob& job);

// The options that load the data in the same way as when the run started.
data::LoadOptions OptionsToResume(const Trainer& trainer);

// Throws if the data or the network differs from the checkpoint's. `start` is the model that the
// MODEL argument gives.
void CheckSameRun(const JobContext& context, const Trainer& trainer, const Model& start,
                  const Dataset& train, const TrainJob& job);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_RESUME_H_
