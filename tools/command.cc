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
#include "common/text.h"
#include "tools/console.h"

namespace tinyrt::tools {
namespace {

namespace fs = std::filesystem;

// A key at the start of every timeline.
constexpr std::string_view kProfileMark = "\"traceEvents\"";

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

[[noreturn]] void CannotWrite(const std::string& flag, const std::string& path,
                              std::error_code why) {
  throw Error(ErrorCode::kIo, Cat(flag, " ", path, ": cannot write it: ", why.message()));
}

std::error_code LastError() { return {errno != 0 ? errno : EIO, std::generic_category()}; }

fs::path DraftOf(const fs::path& path) {
  return fs::path(path) += Cat(".", std::random_device()(), ".part");
}

std::error_code Fill(const fs::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? std::error_code() : LastError();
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
  if (fs::is_directory(path, error))
    CannotWrite(flag, path, std::make_error_code(std::errc::is_a_directory));
  if (fs::exists(path, error)) {
    if (!std::ofstream(fs::path(path), std::ios::app)) CannotWrite(flag, path, LastError());
    if (!fs::is_regular_file(path, error)) return;
  }
  // A file is written beside its name first, so the folder has to take a new file, and bytes.
  const fs::path draft = DraftOf(path);
  const std::error_code failure = Fill(draft, std::string(4096, ' '));
  fs::remove(draft, error);
  if (failure) CannotWrite(flag, path, failure);
}

void WriteFile(const std::string& flag, const std::string& path, std::string_view contents) {
  if (Rank() != 0) return;
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::is_other(old)) {  // A pipe or a device cannot be replaced.
    if (const std::error_code failure = Fill(path, contents)) CannotWrite(flag, path, failure);
    return;
  }
  fs::path real = fs::weakly_canonical(path, error);  // A link stays one.
  if (error) real = path;
  const fs::path draft = DraftOf(real);
  std::error_code failure = Fill(draft, contents);
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  if (!failure) fs::rename(draft, real, failure);
  if (!failure) return;
  fs::remove(draft, error);
  CannotWrite(flag, path, failure);
}

void CheckOurs(const std::string& flag, const std::string& path, std::string_view mark) {
  std::error_code error;
  if (Rank() != 0 || !fs::is_regular_file(path, error) || fs::is_empty(path, error)) return;
  std::string start(128, '\0');
  std::ifstream(fs::path(path), std::ios::binary).read(start.data(), std::ssize(start));
  if (start.find(mark) != std::string::npos) return;
  throw UsageError(Cat(flag, " would overwrite ", path, ", which it did not write. Give ", flag,
                       " the name of a new file, or delete that one"));
}

void MakeFolder(const std::string& flag, const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    throw Error(ErrorCode::kIo, Cat(flag, " ", path, ": cannot make it: ", error.message()));
}

Report WithRuntime(const ComputeFlags& flags, const std::function<Report(const Runtime&)>& work) {
  const Runtime runtime = Open(flags);
  SetRank(runtime.rank());
  if (!flags.profile.empty()) {
    CheckOurs("--profile", flags.profile, kProfileMark);
    CheckWritable("--profile", flags.profile);
  }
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
    CheckOurs("--profile", flags.profile, kProfileMark);  // --out may have the same name.
    WriteFile("--profile", flags.profile, runtime.ProfileTrace());
    Say(Cat(runtime.ProfileTable(), "tinyrt: the timeline is in ", flags.profile,
            "; open it in Perfetto or chrome://tracing"));
  }
  return report;
}

}  // namespace tinyrt::tools
