// What `tinyrt train --resume` checks before it goes on.
#ifndef TINYRT_JOBS_RESUME_H_
#define TINYRT_JOBS_RESUME_H_

#include <string>

#include "jobs/context.h"
#include "tinyrt/data.h"

namespace tinyrt::jobs {

// For Recipe::data_id: how the pictures were read, a hash of the labels in their order, and a hash
// of some pictures of each class.
std::string DataId(const Dataset& train, Preprocess preprocess);

// The run in --out. Refuses any flag that contradicts it.
Trainer Resume(const JobContext& context, const TrainJob& job);

// Those that read the data as the run first did.
data::LoadOptions OptionsToResume(const Trainer& trainer);

// Refuses other data than the run's, or another network. `start` is the one that MODEL gives.
void CheckSameRun(const JobContext& context, const Trainer& trainer, const Model& start,
                  const Dataset& train, const TrainJob& job);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_RESUME_H_
