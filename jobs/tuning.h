// What `tinyrt train` does for a model file, and not for a sample.
#ifndef TINYRT_TOOLS_TUNING_H_
#define TINYRT_TOOLS_TUNING_H_

#include "tools/command.h"

namespace tinyrt::tools {

// Gentle enough to keep what the model has learnt. A head that is new, or alone, learns faster.
Recipe TuningRecipe(const TrainFlags& flags);

// The file, with what the flags say of its pictures.
Model LoadToTune(const Runtime& runtime, const TrainFlags& flags);

// With a new head if that is asked for, with the size and preprocessing of `seen`, and with the
// data's class names if they are its classes.
Model FitToData(const Model& model, const Dataset& data, Metadata seen, const TrainFlags& flags);

}  // namespace tinyrt::tools

#endif  // TINYRT_TOOLS_TUNING_H_
