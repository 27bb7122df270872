#include "data/label_files.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "base/files.h"
#include "data/unicode.h"
#include "formats/class_names.h"
#include "tinyrt/data.h"

namespace tinyrt::data {
namespace {

using Names = std::vector<std::string>;

constexpr uint64_t kMaxNamesBytes = 16 << 20;

absl::StatusOr<Names> ParseFile(const std::string& bytes) {
  if (const std::string kind = RecogniseWrongFile(bytes); !kind.empty()) return BadFile(kind);
  ASSIGN_OR_RETURN(const std::string text, TextOf(bytes));
  if (!IsUtf8(text) || text.find('\0') != std::string::npos)
    return BadFile("it is not text in UTF-8; save it so");
  ASSIGN_OR_RETURN(Names names, ParseClassNames(text));
  if (names.empty()) return BadFile("it holds no names");
  // The Places data set writes each class as the path of its folder: "/a/airfield".
  const auto lettered = [](const std::string& name) {
    return name.size() > 3 && name[0] == '/' && name[1] == name[3] && name[2] == '/';
  };
  if (std::ranges::all_of(names, lettered)) {
    for (std::string& name : names) name.erase(0, 3);
  }
  return names;
}

}  // namespace

absl::StatusOr<Names> ReadClassNames(const File& file) {
  ASSIGN_OR_RETURN(const Bytes bytes, file.Read(kMaxNamesBytes));
  return About(file.path, ParseFile(*bytes));
}

Names TINYRT_CXX_ABI::LoadClassNames(const std::filesystem::path& path) {
  return OrThrow(ReadClassNames({path.string()}));
}

absl::StatusOr<std::map<std::string, std::string>> ReadAnnotations(const File& file) {
  ASSIGN_OR_RETURN(const Bytes bytes, file.Read());
  ASSIGN_OR_RETURN(const std::string text, About(file.path, TextOf(*bytes)));
  std::map<std::string, std::string> labels;
  for (const auto line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    const Names words = absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.size() > 1) labels[File{words[0]}.name()] = words[1];
  }
  return labels;
}

}  // namespace tinyrt::data
