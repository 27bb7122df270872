// The pictures that `tinyrt predict --save-input` writes.
#ifndef TINYRT_JOBS_SAVED_INPUTS_H_
#define TINYRT_JOBS_SAVED_INPUTS_H_

#include <string>
#include <vector>

#include "jobs/context.h"

namespace tinyrt::jobs {

// The output path for each picture: the .png file that --save-input names, numbered from the second
// picture on, or else files in the folder that it names. Empty without the flag. Throws if a path
// would overwrite one of the user's own files.
std::vector<std::string> SavedInputFiles(const std::string& save_input,
                                         const std::vector<std::string>& images);

// Writes a PNG file, with a mark by which a later run knows that it may replace it.
void SaveInput(const std::string& file, const Tensor& picture);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_SAVED_INPUTS_H_
