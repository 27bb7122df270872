#include "tools/training_data.h"

#include <filesystem>
#include <optional>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/stopwatch.h"
#include "common/text.h"
#include "tinyrt/data.h"
#include "tools/console.h"
#include "tools/pictures.h"

namespace tinyrt::tools {
namespace {

namespace fs = std::filesystem;

void Download(const std::string& data_set, const fs::path& folder) {
  ProgressLine line;
  std::string current;
  data::Download(data_set, folder, [&](const std::string& url, uint64_t done, uint64_t total) {
    if (url != current) Say("tinyrt: downloading " + (current = url));
    if (total > 0 && line.Due()) {
      line.Show("downloading", static_cast<double>(done) / static_cast<double>(total),
                Cat(FormatBytes(done), " of ", FormatBytes(total)));
    }
  });
}

// A folder of several data sets, such as torchvision's, means the one that the model is for.
fs::path Narrow(const fs::path& path, const std::string& data_set) {
  std::error_code error;
  for (const std::string& name : {data_set, absl::AsciiStrToUpper(data_set)}) {
    if (!name.empty() && fs::is_directory(path / name, error)) return path / name;
  }
  return path;
}

TrainingData Find(const std::string& data_set, const data::LoadOptions& options,
                  const Runtime& runtime, const TrainFlags& flags) {
  if (data_set.empty() && flags.download) throw UsageError("--download is for the sample networks");
  const std::string name = flags.data.value_or(data_set);
  fs::path path;
  const auto load = [&] {
    const Stopwatch watch;
    TrainingData found = {LoadData(path.string(), options, flags.reading, runtime), name,
                          watch.seconds()};
    Say(Cat("tinyrt: ", Describe(found), ", from ", path.string()));
    if (found.train.class_names.size() > 1) return found;
    throw Error(ErrorCode::kInvalidArgument,
                Cat(path.string(), ": it has only the class ", Quote(found.train.class_names[0]),
                    ", and a classifier needs two or more"));
  };
  try {
    path = flags.data ? Narrow(*flags.data, data_set) : data::CachePath(data_set);
    return load();
  } catch (const Error& error) {
    if (data_set.empty() && absl::StrContains(error.what(), "its label") && !flags.new_head &&
        !flags.resume)
      throw Error(error.code(),
                  Cat(error.what(), ". --new-head fits the model to the data's classes"));
    const bool absent = error.code() == ErrorCode::kNotFound;
    // In the cache a download also mends what is damaged. Files that --data names are left alone.
    const bool mendable = !flags.data && error.code() == ErrorCode::kBadFile;
    if (flags.download ? path.empty() || !(absent || mendable) : flags.data || !absent) throw;
  }
  if (flags.download) {
    Download(data_set, path);
    return load();
  }
  const std::string absent = path.empty() ? " was not found" : " is not in " + path.string();
  if (data_set != "mnist") {
    throw Error(
        ErrorCode::kNotFound,
        Cat(data_set, absent, ". Add --download to fetch it, or --data PATH if you have it"));
  }
  TrainingData sample = {data::SampleDigits(), "mnist-sample"};
  if (options.class_names.size() == sample.train.class_names.size())
    sample.train.class_names = sample.test.class_names = options.class_names;
  Say(Cat("tinyrt: MNIST", absent, ", so this is a built-in SAMPLE of it: ", sample.train.size(),
          " training and ", sample.test.size(), " test digits.\n",
          "        For all 60000, and 99% accuracy, add --download (11 MB) or --data PATH."));
  return sample;
}

}  // namespace

std::string Describe(const data::Loaded& data) {
  const Shape shape = data.train.picture_shape();
  return Cat(data.train.size(), " training and ", data.test.size(), " test images of ", shape[2],
             "x", shape[1],
             shape[0] == 1   ? " in grey"
             : shape[0] == 3 ? " in colour"
                             : Cat("x", shape[0]),
             ", in ", data.train.class_names.size(), " classes");
}

TrainingData FindTrainingData(const std::string& data_set, const data::LoadOptions& options,
                              const Runtime& runtime, const TrainFlags& flags) {
  if (!flags.download) return Find(data_set, options, runtime, flags);
  // The other ranks wait for the first to fetch it.
  std::optional<TrainingData> data;
  if (runtime.rank() == 0) data = Find(data_set, options, runtime, flags);
  runtime.OnAnyRank(false);
  TrainFlags fetched = flags;
  fetched.download = false;
  return data ? *std::move(data) : Find(data_set, options, runtime, fetched);
}

}  // namespace tinyrt::tools
