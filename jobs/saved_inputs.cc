#include "jobs/saved_inputs.h"

#include <filesystem>
#include <map>
#include <set>
#include <string_view>

#include "common/text.h"
#include "tinyrt/data.h"

namespace tinyrt::jobs {
namespace {

namespace fs = std::filesystem;
using std::string_view_literals::operator""sv;

constexpr const char* kFlag = "--save-input";

// A PNG chunk that names the program: its length, its type, a keyword, the text, and a checksum.
constexpr std::string_view kMark = "\0\0\0\x0ftEXtSoftware\0tinyrt\x1f\x35\x78\xce"sv;
// The chunk goes after the PNG signature and the header chunk.
constexpr size_t kMarkOffset = 33;

}  // namespace

std::vector<std::string> SavedInputFiles(const std::string& save_input,
                                         const std::vector<std::string>& images) {
  std::vector<std::string> files;
  const fs::path target = save_input;
  if (target.empty()) return files;
  const bool folder = target.extension() != ".png";
  if (folder) MakeFolder(kFlag, target.string());
  std::error_code error;
  std::set<fs::path> pictures;
  for (const std::string& image : images) pictures.insert(fs::canonical(image, error));
  std::map<std::string, int> copies;
  for (const std::string& image : images) {
    const std::string stem = folder ? (target / fs::path(image).stem()).string() + ".input"
                                    : fs::path(target).replace_extension().string();
    const int copy = ++copies[stem];
    const std::string& file = files.emplace_back(Cat(stem, copy > 1 ? Cat("-", copy) : "", ".png"));
    if (const fs::path real = fs::canonical(file, error); !error && pictures.contains(real))
      throw UsageError(Cat(kFlag, " would overwrite the picture ", file));
    CheckOurs(kFlag, file, kMark);
  }
  CheckWritable(kFlag, files[0]);
  return files;
}

void SaveInput(const std::string& file, const Tensor& picture) {
  WriteFile(kFlag, file, data::EncodePng(picture).insert(kMarkOffset, kMark));
}

}  // namespace tinyrt::jobs
