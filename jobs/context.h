// A job under way: its open runtime, and its host.
#ifndef TINYRT_JOBS_CONTEXT_H_
#define TINYRT_JOBS_CONTEXT_H_

#include <functional>
#include <string>
#include <string_view>

#include "jobs/files.h"
#include "jobs/jobs.h"

namespace tinyrt::jobs {

struct JobContext {
  void Say(std::string_view message) const { host.Say(message); }

  // Like the functions of files.h, but they do nothing on ranks other than 0.
  void CheckWritable(const std::string& flag, const std::string& path) const {
    if (runtime.rank() == 0) jobs::CheckWritable(flag, path);
  }
  void WriteFile(const std::string& flag, const std::string& path,
                 std::string_view contents) const {
    if (runtime.rank() == 0) jobs::WriteFile(flag, path, contents);
  }

  Runtime runtime;
  Host& host;
};

// Opens the device, reports which one it is, runs `work`, and writes the profile if one is wanted.
Report WithRuntime(const ComputeOptions& options, Host& host,
                   const std::function<Report(const JobContext&)>& work);

}  // namespace tinyrt::jobs

#endif  // TINYRT_JOBS_CONTEXT_H_
