#include "tools/command.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "plugin/text.h"
#include "tools/console.h"

namespace tinyrt::tools {
namespace {

Runtime Open(const ComputeFlags& flags) {
  const char* preset = std::getenv("TINYRT_DEVICE");
  const std::string device = flags.device.empty() && preset != nullptr ? preset : flags.device;
  if (!device.starts_with("cpu")) TryGpuInChildProcess();
  try {
    return Runtime({.device = flags.device,
                    .threads = flags.threads,
                    .precision = flags.precision.value_or(flags.default_precision),
                    .winograd = !flags.no_winograd,
                    .autotune = flags.autotune,
                    .log_device_placement = flags.log_device_placement,
                    .profile = !flags.profile.empty(),
                    .data_parallel = flags.data_parallel,
                    .log = Say});
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInvalidArgument) throw UsageError(error.what());
    throw;
  }
}

[[noreturn]] void CannotWrite(const std::string& flag, const std::string& path, int number) {
  throw Error(ErrorCode::kIo,
              Cat(flag, " ", path, ": cannot write it: ", std::generic_category().message(number)));
}

// The fewest letters to add, drop, change or swap with the next.
size_t Distance(const std::string& a, const std::string& b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] = i == 0 || j == 0
                       ? i + j
                       : std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                                   cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string Suggest(const std::string& typed, const std::vector<std::string>& names) {
  const std::string word = absl::AsciiStrToLower(typed.substr(0, 64));
  const auto distance = [&](const std::string& name) {
    const bool begun = std::min(word.size(), name.size()) >= 4 &&
                       (name.starts_with(word) || word.starts_with(name));
    return std::min<size_t>(Distance(word, name), begun ? 2 : SIZE_MAX);
  };
  const auto best = std::ranges::min_element(names, {}, distance);
  const bool close = best != names.end() && distance(*best) <= (word.size() < 4 ? 1 : 2);
  return close ? Cat(" (did you mean ", *best, "?)") : "";
}

std::string Describe(DType dtype, const Shape& shape) {
  if (shape == Shape{kAnyShape}) return Cat(NameOf(dtype), " of any shape");
  return Cat(NameOf(dtype), " ", absl::StrReplaceAll(Cat(shape), {{"-1", "?"}}));
}

std::string Describe(const std::vector<float>& list) {
  std::string text;
  for (const float item : list) text += Cat(text.empty() ? "" : ", ", item);
  return Cat("[", text, "]");
}

Json ToJson(const TensorInfo& info) {
  return {{"name", info.name},
          {"dtype", NameOf(info.dtype)},
          {"shape", info.shape == Shape{kAnyShape} ? Json() : Json(info.shape)}};
}

void CheckWritable(const std::string& flag, const std::string& path) {
  if (Rank() != 0) return;
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) CannotWrite(flag, path, EISDIR);
  if (std::filesystem::exists(path, error)) {
    if (!std::ofstream(std::filesystem::path(path), std::ios::app)) CannotWrite(flag, path, errno);
    if (!std::filesystem::is_regular_file(path, error)) return;
  }
  // A checkpoint is written beside its name first, so the folder has to take a new file, and bytes.
  const std::filesystem::path probe = Cat(path, ".", std::random_device()(), ".part");
  const bool written =
      static_cast<bool>(std::ofstream(probe) << std::string(4096, ' ') << std::flush);
  const int number = errno;
  std::filesystem::remove(probe, error);
  if (!written) CannotWrite(flag, path, number);
}

void WriteFile(const std::string& flag, const std::string& path, std::string_view contents) {
  if (Rank() != 0) return;
  if (!(std::ofstream(std::filesystem::path(path), std::ios::binary) << contents << std::flush))
    CannotWrite(flag, path, errno);
}

void MakeFolder(const std::string& flag, const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    throw Error(ErrorCode::kIo, Cat(flag, " ", path, ": cannot make it: ", error.message()));
}

Report WithRuntime(const ComputeFlags& flags, const std::function<Report(const Runtime&)>& work) {
  const Runtime runtime = Open(flags);
  SetRank(runtime.rank());
  if (!flags.profile.empty()) CheckWritable("--profile", flags.profile);
  const DeviceInfo& device = runtime.device();
  const std::string threads =
      Cat(", ", runtime.threads(), runtime.threads() == 1 ? " thread" : " threads");
  Say(Cat("tinyrt: using ", device.name, " (", device.description,
          device.type == "CPU" ? threads : "", ")",
          runtime.precision() != Precision::kFp32 ? Cat(" in ", NameOf(runtime.precision())) : "",
          runtime.ranks() > 1 ? Cat(" on each of ", runtime.ranks(), " ranks") : ""));
  // The library takes tf32 as a permission, and so is silent where there is none.
  if (flags.precision == Precision::kTf32 && runtime.precision() != Precision::kTf32)
    Say(Cat("tinyrt: ", device.name, " has no tf32; using fp32"));

  Report report = work(runtime);
  if (!flags.profile.empty()) {
    WriteFile("--profile", flags.profile, runtime.ProfileTrace());
    Say(Cat(runtime.ProfileTable(), "tinyrt: the timeline is in ", flags.profile,
            "; open it in Perfetto or chrome://tracing"));
  }
  return report;
}

}  // namespace tinyrt::tools
