// Writes the files that a job's user names, without ever losing one. `flag` is for the messages.
#ifndef TINYRT_JOBS_FILES_H_
#define TINYRT_JOBS_FILES_H_

#include <string>
#include <string_view>

namespace tinyrt::jobs {

// Fails now if `path` could not be written later.
void CheckWritable(const std::string& flag, const std::string& path);
// Replaces the file in one step, so a failure leaves the old one whole.
void WriteFile(const std::string& flag, const std::string& path, std::string_view contents);
// Refuses to replace a file unless it is empty or has `mark` near its start, as those do that the
// flag has written. A flag whose value was forgotten takes the next argument, which is the user's.
void CheckOurs(const std::string& flag, const std::string& path, std::string_view mark);
void MakeFolder(const std::string& flag, const std::string& path);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_FILES_H_
