// What train, eval and predict have in common: the flags about pictures, and reading a data set.
#ifndef TINYRT_JOBS_PICTURES_H_
#define TINYRT_JOBS_PICTURES_H_

#include <string>
#include <vector>

#include "jobs/context.h"
#include "tinyrt/data.h"

namespace tinyrt::jobs {

// The names that --labels gives, as a file or as a list. Empty without it.
std::vector<std::string> LabelsOf(const PictureOptions& given);

// `model` with the preprocessing, the size and the class names that the flags give.
Model WithPictureOptions(const JobContext& context, const Model& model,
                         const PictureOptions& given);

// If `data` held standardised arrays, and neither the file nor the flags say how the model's pixels
// are scaled, `model` with the scaling that gives it the arrays' own values.
Model WithScalingOf(const JobContext& context, const data::Loaded& data, const Model& model,
                    const PictureOptions& given);

// Says what the model is given, where the flags do not and it could come as a surprise.
void NoteScaling(const JobContext& context, const Model& model, const PictureOptions& given);

// Shows its progress, and then what was skipped and what was decided.
data::Loaded LoadData(const JobContext& context, const std::string& path, data::LoadOptions options,
                      const DataOptions& given);

// Each with "file" and "reason".
Json ToJson(const std::vector<data::SkippedFile>& skipped);

// Says what to check if a model file does no better than guessing would.
void HintIfAtChance(const JobContext& context, const Evaluation& result, const Model& model);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_PICTURES_H_
