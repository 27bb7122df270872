// A data set as pictures, with a CSV or text file that gives each one's label and perhaps its
// split.
#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "data/csv_layout.h"
#include "data/formats.h"
#include "data/unicode.h"

namespace tinyrt::data {
namespace {

constexpr size_t kMostColumns = 14;  // A table of pixels has more.
constexpr uint64_t kMaxListBytes = uint64_t{1} << 30;

// Finds a picture by any tail of its path, with or without the extension.
class PictureIndex {
 public:
  explicit PictureIndex(const Folder& folder) { Add(folder, ""); }

  bool empty() const { return files_.empty(); }

  // Null if no picture has this name, or several do. `split` prefers those in a folder of its name.
  const File* Find(std::string_view name, Split split) const {
    const std::string path = Normalised(absl::StrReplaceAll(std::string(name), {{"\\", "/"}}));
    for (std::string_view tail = path;; tail.remove_prefix(tail.find('/') + 1)) {
      if (const auto found = files_.find(std::string(tail)); found != files_.end())
        return Only(found->second, split);
      if (tail.find('/') == std::string_view::npos) return nullptr;
    }
  }

 private:
  static const File* Only(std::vector<const File*> files, Split split) {
    if (files.size() > 1) {
      std::erase_if(files, [&](const File* file) {
        return SplitOf(std::filesystem::path(file->path).parent_path().filename().string()) !=
               split;
      });
    }
    return files.size() == 1 ? files[0] : nullptr;
  }

  void Add(const Folder& folder, const std::string& prefix) {
    for (const Folder& inner : folder.folders) Add(inner, Cat(prefix, inner.name(), "/"));
    for (const File& file : folder.files) {
      if (!IsPicture(file)) continue;
      const std::string path = Normalised(prefix + file.name());
      for (size_t start = 0, slash = 0; slash != std::string::npos; start = slash + 1) {
        files_[path.substr(start)].push_back(&file);
        if (const size_t extension = file.extension().size(); extension > 0)
          files_[path.substr(start, path.size() - start - extension)].push_back(&file);
        slash = path.find('/', start);
      }
    }
  }

  std::map<std::string, std::vector<const File*>> files_;
};

using Row = std::vector<std::string>;

std::vector<Row> RowsIn(const std::string& text) {
  const std::vector<std::string> lines =
      absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
  if (lines.empty()) return {};
  const size_t first = lines[0].find_first_of("\t;,|");
  const char delimiter = first != std::string_view::npos ? lines[0][first] : ' ';
  std::vector<Row> rows;
  for (const std::string& line : lines) {
    Row& row = rows.emplace_back();
    for (const std::string_view field : SplitFields(line, delimiter))
      row.push_back(absl::StrReplaceAll(std::string(field), {{"\"\"", "\""}}));
  }
  return rows;
}

std::string_view Cell(const Row& row, size_t column) {
  return column < row.size() ? row[column] : std::string_view();
}

struct List {
  Row header;
  std::vector<Row> rows;
  size_t width = 0;
  size_t file_column = 0;
};

// Nullopt unless a column names pictures in most rows. Of several, one that is not just numbers
// wins.
std::optional<List> ReadList(const File& file, const PictureIndex& index) {
  const absl::StatusOr<Bytes> bytes = file.Read(kMaxListBytes);
  List list = {{}, RowsIn(bytes.ok() ? TextOf(**bytes).value_or("") : "")};
  if (list.rows.empty()) return std::nullopt;
  list.width = list.rows[0].size();
  const Split split = SplitOf(file.name());
  std::pair<size_t, bool> best;
  for (size_t column = 0; column < list.width; ++column) {
    std::vector<const File*> found;
    for (const Row& row : list.rows) found.push_back(index.Find(Cell(row, column), split));
    std::ranges::sort(found);
    const auto distinct =
        static_cast<size_t>(std::unique(found.begin(), found.end()) - found.begin());
    const std::pair merit(distinct - (found[0] == nullptr ? 1 : 0),
                          !WholeNumber(Cell(list.rows.back(), column)));
    if (merit <= best) continue;
    best = merit;
    list.file_column = column;
  }
  if (2 * best.first < list.rows.size()) return std::nullopt;
  if (index.Find(Cell(list.rows[0], list.file_column), split) == nullptr) {
    list.header = list.rows[0];
    list.rows.erase(list.rows.begin());
  }
  return list;
}

struct Roles {
  std::optional<size_t> label;
  std::optional<size_t> split;
};

absl::StatusOr<Roles> FindRoles(const List& list, const std::string& chosen) {
  Roles roles;
  std::vector<size_t> others;
  for (size_t column = 0; column < list.width; ++column) {
    const bool splits = std::ranges::all_of(
        list.rows, [&](const Row& row) { return SplitOf(Cell(row, column)) != Split::kUnsaid; });
    if (column == list.file_column || (!list.header.empty() && list.header[column].empty()))
      continue;
    splits ? static_cast<void>(roles.split = column) : others.push_back(column);
  }
  if (others.empty()) return roles;
  if (chosen == "first" || chosen == "last")
    return Roles{chosen == "first" ? others.front() : others.back(), roles.split};
  if (others.size() > 1 || !chosen.empty()) {
    std::erase_if(others, [&](size_t column) {
      const std::string_view heading = Cell(list.header, column);
      return chosen.empty() ? !HasWord(heading, {"label", "labels", "class", "category", "target"})
                            : CaseFolded(heading) != CaseFolded(chosen);
    });
  }
  if (others.size() == 1) return Roles{others[0], roles.split};
  return Invalid("which column has the labels is not clear; name it with --label-column",
                 list.header.empty() ? "" : ": ", ListSome(list.header));
}

absl::StatusOr<Examples> ReadExamples(const File& file, const List& list, const PictureIndex& index,
                                      Reading& reading) {
  ASSIGN_OR_RETURN(const Roles roles,
                   About(file.path, FindRoles(list, reading.options.label_column)));
  Examples examples;
  if (!roles.label) return examples;
  for (const Row& row : list.rows) {
    const std::string name(Cell(row, list.file_column));
    const File* picture = index.Find(name, SplitOf(file.name()));
    if (picture == nullptr || Cell(row, *roles.label).empty()) {
      reading.skipped.push_back(
          {name, picture == nullptr
                     ? Cat(file.name(), " lists it, but no picture or several have that name")
                     : Cat("it has no label in ", file.name())});
      continue;
    }
    examples.files.push_back(*picture);
    examples.labels.push_back(row[*roles.label]);
    if (roles.split) examples.splits.push_back(SplitOf(row[*roles.split]));
  }
  return examples;
}

}  // namespace

// The annotations of Tiny ImageNet have a reader of their own, in folders.cc.
bool CouldListPictures(const File& file) {
  if (!HasWord(file.extension(), {"csv", "tsv", "txt", "lst"}) ||
      HasWord(file.name(), {"submission"}) ||
      (file.extension() == ".txt" && HasWord(file.name(), {"annotations"})))
    return false;
  const std::vector<Row> rows = RowsIn(file.ReadPart(0, 4096));
  return !rows.empty() && std::ranges::all_of(rows, [](const Row& row) {
    return row.size() <= kMostColumns &&
           std::ranges::all_of(row, [](const std::string& cell) { return ListIn(cell).empty(); });
  });
}

Parts ListedParts(const std::vector<File>& lists, const Folder& pictures) {
  if (std::ranges::none_of(lists, CouldListPictures)) return {};
  const auto index = std::make_shared<const PictureIndex>(pictures);
  Parts parts;
  for (const File& file : lists) {
    std::optional<List> list =
        !index->empty() && CouldListPictures(file) ? ReadList(file, *index) : std::nullopt;
    if (!list || list->width < 2) continue;
    parts.push_back(
        {SplitOf(file.name()), file.path, [file, index, list = *std::move(list)](Reading& reading) {
           return ReadExamples(file, list, *index, reading);
         }});
  }
  return parts;
}

}  // namespace tinyrt::data
