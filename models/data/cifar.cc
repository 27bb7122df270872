#include "models/data/cifar.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "models/data/archive.h"
#include "models/data/idx.h"
#include "runtime/files.h"

namespace tinyrt::data {
namespace {

namespace fs = std::filesystem;

constexpr size_t kClasses = 10;
constexpr size_t kPixels = size_t{3} * 32 * 32;
constexpr size_t kRecord = 1 + kPixels;
constexpr const char* kNamesFile = "batches.meta.txt";

absl::StatusOr<Files> ReadFiles(const fs::path& path, std::set<std::string> names) {
  names.insert(kNamesFile);
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxDataBytes));
    return About(path.string(), Unpack(bytes, names));
  }
  Files files;
  for (const std::string& name : names) {
    if (!fs::exists(path / name, error)) continue;
    ASSIGN_OR_RETURN(files[name], ReadFile(path / name, kMaxDataBytes));
  }
  return files;
}

absl::Status CheckBatch(const std::string& bytes) {
  if (const std::string kind = RecogniseWrongFile(bytes); !kind.empty()) return BadFile(kind);
  if (bytes.size() % kRecord != 0) {
    return BadFile("it is truncated, or not CIFAR-10: its ", bytes.size(),
                   " bytes are not a whole number of ", kRecord, "-byte records");
  }
  for (size_t at = 0; at < bytes.size(); at += kRecord) {
    if (const auto label = static_cast<uint8_t>(bytes[at]); label >= kClasses) {
      return BadFile("the label of example ", at / kRecord, " is ", int{label},
                     ", which is out of range: the classes are 0 to 9");
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> ClassNames(std::string_view list) {
  if (list.starts_with("\xEF\xBB\xBF")) list.remove_prefix(3);
  std::vector<std::string> names =
      absl::StrSplit(std::string(list), absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
  for (std::string& name : names) absl::StripAsciiWhitespace(&name);
  if (names.size() == kClasses) return names;
  return {"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"};
}

}  // namespace

absl::StatusOr<Dataset> LoadCifar(const fs::path& path, Split split) {
  std::set<std::string> batches = {"test_batch.bin"};
  if (split == Split::kTrain) {
    batches.clear();
    for (int i = 1; i <= 5; ++i) batches.insert(Cat("data_batch_", i, ".bin"));
  }
  ASSIGN_OR_RETURN(Files files, ReadFiles(path, batches));
  int64_t count = 0;
  for (const std::string& name : batches) {
    if (!files.contains(name)) {
      return BadFile(path.string(), ": it has no ", name, ", which CIFAR-10's binary version has");
    }
    RETURN_IF_ERROR(About((path / name).string(), CheckBatch(files[name])));
    count += static_cast<int64_t>(files[name].size() / kRecord);
  }
  Dataset data = {Tensor(DType::kUint8, {count, 3, 32, 32}), Tensor(DType::kInt64, {count}),
                  ClassNames(files[kNamesFile])};
  auto* pixels = static_cast<char*>(data.images.mutable_data());
  auto label = data.labels.mutable_values<int64_t>().begin();
  for (const std::string& name : batches) {
    const std::string bytes = std::move(files[name]);
    for (size_t at = 0; at < bytes.size(); at += kRecord) {
      *label++ = static_cast<uint8_t>(bytes[at]);
      pixels += bytes.copy(pixels, kPixels, at + 1);
    }
  }
  return data;
}

}  // namespace tinyrt::data
