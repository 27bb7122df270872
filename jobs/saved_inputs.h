// The pictures that `tinyrt predict --save-input` writes.
#ifndef TINYRT_JOBS_SAVED_INPUTS_H_
#define TINYRT_JOBS_SAVED_INPUTS_H_

#include <string>
#include <vector>

#include "jobs/context.h"

namespace tinyrt::jobs {

// A file for each picture: the one that the flag names, numbered if there are several, or else
// files in the folder that it names. None without the flag. Refuses to overwrite the user's own.
std::vector<std::string> SavedInputFiles(const PredictJob& job);

// Writes a PNG file, with a mark by which a later run knows that it may replace it.
void SaveInput(const std::string& file, const Tensor& picture);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_SAVED_INPUTS_H_
