// What train, eval and predict have in common: the flags about pictures, and reading a data set.
#ifndef TINYRT_TOOLS_PICTURES_H_
#define TINYRT_TOOLS_PICTURES_H_

#include <string>
#include <vector>

#include "tinyrt/data.h"
#include "tools/command.h"

namespace tinyrt::tools {

// The names that --labels gives, as a file or as a list. Empty without it.
std::vector<std::string> LabelsOf(const PictureFlags& flags);

// `model` with the preprocessing, the size and the class names that the flags give.
Model WithPictureFlags(const Model& model, const PictureFlags& flags);

// If `data` held standardised arrays, and neither the file nor the flags say how the model's pixels
// are scaled, `model` with the scaling that gives it the arrays' own values.
Model WithScalingOf(const data::Loaded& data, const Model& model, const PictureFlags& flags);

// Says what the model is given, where the flags do not and it could come as a surprise.
void NoteScaling(const Model& model, const PictureFlags& flags);

// Shows its progress, and then what was skipped and what was decided.
data::Loaded LoadData(const std::string& path, data::LoadOptions options, const DataFlags& flags,
                      const Runtime& runtime);

// Each with "file" and "reason".
Json ToJson(const std::vector<data::SkippedFile>& skipped);

// Says what to check if a model file does no better than guessing would.
void HintIfAtChance(const Evaluation& result, const Model& model);

}  // namespace tinyrt::tools

#endif  // TINYRT_TOOLS_PICTURES_H_
