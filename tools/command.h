// What the subcommands have in common. Each has its own file, and computes through the public API.
#ifndef TINYRT_TOOLS_COMMAND_H_
#define TINYRT_TOOLS_COMMAND_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "tinyrt/tinyrt.h"

namespace tinyrt::tools {

using Json = nlohmann::ordered_json;

enum ExitCode { kDone = 0, kFailed = 1, kWrongUsage = 2, kNoDevice = 3, kInterrupted = 130 };

// A mistake on the command line.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A command's result, in both forms. main() prints the one that was asked for.
struct Report {  // NOLINT(bugprone-exception-escape): Json's destructor may allocate.
  Json json;
  std::string text;
  ExitCode exit_code = kDone;
  // The JSON's "confusion", if it has one. As Json it would take several times the memory.
  std::vector<std::vector<int64_t>> confusion = {};
};

// The flags of every command that computes.
struct ComputeFlags {
  std::string device;
  int threads = 0;
  std::optional<Precision> precision;
  bool no_winograd = false;
  bool autotune = false;
  bool log_device_placement = false;
  std::string profile;
  // No flag sets these two.
  bool data_parallel = false;
  Precision default_precision = Precision::kFp32;
};

inline ComputeFlags OnAllRanks(Precision default_precision = Precision::kFp32) {
  ComputeFlags flags;
  flags.default_precision = default_precision;
  flags.data_parallel = true;
  return flags;
}

// What a plain ONNX file does not say about its pictures.
struct PictureFlags {
  bool operator==(const PictureFlags&) const = default;

  std::optional<float> scale = {};
  std::vector<float> mean = {};
  std::vector<float> deviation = {};
  std::string labels = {};
  Shape image_size = {};  // [height, width]
  std::optional<Preprocess> preprocess = {};
};

// How to read a data set.
struct DataFlags {
  std::string label_column;
  std::optional<uint64_t> memory_mebibytes;
};

struct TrainFlags {
  ComputeFlags compute = OnAllRanks(Precision::kTf32);
  PictureFlags pictures;
  std::string model;
  std::optional<std::string> data;
  DataFlags reading;
  bool download = false;
  std::optional<int> epochs;
  std::optional<int> batch_size;
  std::optional<int64_t> max_steps;
  std::optional<Optimizer> optimizer;
  std::optional<float> learning_rate;
  std::optional<Schedule> schedule;
  std::optional<uint64_t> seed;
  std::string out;
  std::string report;
  bool resume = false;
  bool no_augmentation = false;
  std::optional<std::vector<std::string>> freeze;  // Without names: all but the head.
  std::optional<int> new_head;                     // Its classes, or 0 for as many as the data has.
};

struct EvalFlags {
  ComputeFlags compute = OnAllRanks();
  PictureFlags pictures;
  std::string model;
  std::string data;
  DataFlags reading;
  std::string report;
};

struct PredictFlags {
  ComputeFlags compute;
  PictureFlags pictures;
  std::string model;
  std::vector<std::string> images;
  int top = 3;
  std::string save_input;
};

struct RunFlags {
  ComputeFlags compute;
  std::string model;
  std::vector<std::string> inputs;
  std::string output_dir;
};

struct BenchFlags {
  ComputeFlags compute;
  std::string model;
  std::optional<int> batch_size;
  std::vector<std::string> shapes;
  double seconds = 2;
};

struct ExportFlags {
  std::string model;
  std::string out;
};

struct DoctorFlags {
  bool verbose = false;
  std::string program;
};

// Parses the command line, and runs what it asks for.
Report Dispatch(std::span<char*> arguments);

Report RunDevices();
Report RunDoctor(const DoctorFlags& flags);
Report RunTrain(const TrainFlags& flags);
Report RunEval(const EvalFlags& flags);
Report RunPredict(const PredictFlags& flags);
Report RunRun(const RunFlags& flags);
Report RunBench(const BenchFlags& flags);
Report RunInspect(const std::string& model);
Report RunExport(const ExportFlags& flags);

// " (did you mean --epochs?)" if one of `names` is close to `typed`, and else nothing.
std::string Suggest(const std::string& typed, const std::vector<std::string>& names);

// "float32 [?, 3, 224, 224]"
std::string Describe(DType dtype, const Shape& shape);
// "[0.485, 0.456]"
std::string Describe(const std::vector<float>& list);
// With "name", "dtype" and "shape", in which a free axis is -1. A shape that is unknown is null.
Json ToJson(const TensorInfo& info);

// Opens the device, says which it is, runs `work`, and then writes the profile if one is wanted.
Report WithRuntime(const ComputeFlags& flags, const std::function<Report(const Runtime&)>& work);

// Of several ranks, only the first writes files. Fails now if `path` could not be written later.
void CheckWritable(const std::string& flag, const std::string& path);
// Replaces the file in one step, so a failure leaves the old one whole.
void WriteFile(const std::string& flag, const std::string& path, std::string_view contents);
// Refuses to replace a file unless it is empty or has `mark` near its start, as those do that the
// flag has written. A flag whose value was forgotten takes the next argument, which is the user's.
void CheckOurs(const std::string& flag, const std::string& path, std::string_view mark);
void MakeFolder(const std::string& flag, const std::string& path);

}  // namespace tinyrt::tools

#endif  // TINYRT_TOOLS_COMMAND_H_
