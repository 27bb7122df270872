// Writes a job's output files without ever losing an existing file. `flag` is the command-line flag
// that gave the path, for error messages.
#ifndef TINYRT_JOBS_FILES_H_
#define TINYRT_JOBS_FILES_H_

#include <string>
#include <string_view>

namespace tinyrt::jobs {

// Fails now if `path` could not be written later.
void CheckWritable(const std::string& flag, const std::string& path);
// Replaces the file in one step, so a failure leaves the old one whole.
void WriteFile(const std::string& flag, const std::string& path, std::string_view contents);
// Throws if `path` is an existing file, unless it is empty or has `mark` near its start, as files
// written for `flag` do. If the user forgets a flag's value, the flag takes the next argument,
// which may be one of the user's own files.
void CheckOurs(const std::string& flag, const std::string& path, std::string_view mark);
void MakeFolder(const std::string& flag, const std::string& path);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_FILES_H_
