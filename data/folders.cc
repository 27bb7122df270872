// A data set as picture files, in a folder for each class.
#include <algorithm>
#include <array>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "data/classes.h"
#include "data/formats.h"
#include "data/label_files.h"
#include "data/pictures/picture.h"

namespace tinyrt::data {
namespace {

using Folders = std::vector<const Folder*>;

Folders WithPictures(const Folder& folder) {
  Folders found;
  for (const Folder& inner : folder.folders) {
    if (HoldsPictures(inner)) found.push_back(&inner);
  }
  return found;
}

bool HoldsLoosePictures(const Folder& folder) { return absl::c_any_of(folder.files, IsPicture); }

// Descends through the wrapper folders that unpacking often leaves around a data set.
const Folder& Unwrapped(const Folder& folder) {
  const Folders inner = WithPictures(folder);
  const bool wraps = inner.size() == 1 && !WithPictures(*inner[0]).empty() &&
                     (!HoldsLoosePictures(*inner[0]) || WithPictures(*inner[0]).size() > 1);
  return wraps ? Unwrapped(*inner[0]) : folder;
}

// Reports as skipped the pictures that are in no class folder, and the unreadable subfolders.
void ReportStrays(const Folder& folder, Reading& reading) {
  for (const File& file : folder.files) {
    if (IsPicture(file)) reading.skipped.push_back({file.path, "it is in no class's folder"});
  }
  for (const Folder& inner : folder.folders) {
    if (!inner.failure.empty()) reading.skipped.push_back({inner.path, inner.failure});
  }
}

void Collect(const Folder& folder, std::vector<File>& pictures, std::vector<std::string>& others,
             Reading& reading) {
  for (const File& file : folder.files) {
    IsPicture(file) ? pictures.push_back(file) : others.push_back(file.path);
  }
  for (const Folder& inner : folder.folders) {
    if (!inner.failure.empty()) reading.skipped.push_back({inner.path, inner.failure});
    Collect(inner, pictures, others, reading);
  }
}

// The Places data set groups its classes under their first letter: b/barn, b/beach, c/cave.
bool IsGroupedByLetter(const Folder& folder) {
  const Folders letters = WithPictures(folder);
  size_t classes = 0;
  for (const Folder* letter : letters) {
    const std::string initial = absl::AsciiStrToLower(letter->name());
    if (initial.size() != 1 || WholeNumber(initial) || HoldsLoosePictures(*letter)) return false;
    for (const Folder* inner : WithPictures(*letter)) {
      // Folders such as a/a_1 are batches of the class "a".
      const std::string name = absl::AsciiStrToLower(inner->name());
      if (!name.starts_with(initial) || HasWord(name, {initial})) return false;
      ++classes;
    }
  }
  return classes > 0;
}

struct ClassFolder {
  std::string name;
  const Folder* folder;
};

// Below a letter, the folders of a class may have two levels: a/arena/hockey and a/arena/rodeo.
void AddInnermost(const Folder& folder, const std::string& name, std::vector<ClassFolder>& found) {
  if (HoldsLoosePictures(folder)) {
    found.push_back({name, &folder});
    return;
  }
  for (const Folder* inner : WithPictures(folder))
    AddInnermost(*inner, Cat(name, name.empty() ? "" : "/", inner->name()), found);
}

std::vector<ClassFolder> ClassFoldersIn(const Folder& folder) {
  const bool grouped = IsGroupedByLetter(folder);
  std::vector<ClassFolder> found;
  for (const Folder* inner : WithPictures(folder)) {
    grouped ? AddInnermost(*inner, "", found) : found.push_back({inner->name(), inner});
  }
  return found;
}

Examples ReadClasses(const Folder& folder, Reading& reading) {
  Examples examples;
  ReportStrays(folder, reading);
  for (const Folder& inner : folder.folders) {
    if (!HoldsPictures(inner))
      reading.notes.push_back(Cat(inner.path, ": it holds no pictures, so it is no class"));
  }
  if (IsGroupedByLetter(folder))
    reading.notes.push_back(Cat(folder.path, ": its classes are grouped under their first letter"));
  std::vector<std::string> others;
  for (const auto& [name, inner] : ClassFoldersIn(folder)) {
    Collect(*inner, examples.files, others, reading);
    examples.labels.resize(examples.files.size(), name);
  }
  if (!others.empty()) {
    reading.notes.push_back(
        Cat("passed over ", others.size(), " file(s) that are not pictures, such as ", others[0]));
  }
  return examples;
}

// Whether the pictures lie directly in `folder` or in its subfolder "images", and not in class
// folders.
bool IsUnsorted(const Folder& folder) {
  const Folders inner = WithPictures(folder);
  return inner.empty() ||
         (inner.size() == 1 && absl::AsciiStrToLower(inner[0]->name()) == "images");
}

// The first .txt file in `folder` whose name satisfies `fits`, or null.
template <typename Predicate>
const File* FindText(const Folder& folder, const Predicate& fits) {
  const auto found = absl::c_find_if(folder.files, [&](const File& file) {
    return file.extension() == ".txt" && fits(file.name());
  });
  return found == folder.files.end() ? nullptr : &*found;
}

// The file that labels the unsorted pictures of `split`, or null. Tiny ImageNet has
// val/val_annotations.txt, and Places has places365_val.txt beside its folder val_256.
const File* FindAnnotations(const Folder& split, const Folder& root) {
  const File* own =
      FindText(split, [](const std::string& name) { return HasWord(name, {"annotations"}); });
  if (own != nullptr || SplitOf(split.name()) == Split::kUnsaid) return own;
  return FindText(root,
                  [&](const std::string& name) { return SplitOf(name) == SplitOf(split.name()); });
}

absl::StatusOr<Examples> ReadUnsorted(const Folder& split, const Folder& root, Reading& reading) {
  Examples examples;
  const File* annotations = FindAnnotations(split, root);
  if (annotations == nullptr) return examples;
  ASSIGN_OR_RETURN(const auto labels, ReadAnnotations(*annotations));
  if (labels.empty()) return examples;
  // The Places data set has numbers as labels, and their names in categories_places365.txt.
  std::vector<std::string> names;
  if (const File* list =
          FindText(root, [](const std::string& name) { return HasWord(name, {"categories"}); })) {
    ASSIGN_OR_RETURN(names, ReadClassNames(*list));
  }
  std::vector<File> pictures;
  std::vector<std::string> others;
  Collect(split, pictures, others, reading);
  for (const File& picture : pictures) {
    const auto label = labels.find(picture.name());
    if (label == labels.end()) {
      reading.skipped.push_back({picture.path, Cat("it is not in ", annotations->name())});
      continue;
    }
    const auto number = static_cast<size_t>(WholeNumber(label->second).value_or(-1));
    examples.labels.push_back(number < names.size() ? names[number] : label->second);
    examples.files.push_back(picture);
  }
  return examples;
}

// The Places data set calls its training split "data_256", so that is recognised by its layout.
Split SplitOfFolder(const Folder& folder) {
  const Split named = SplitOf(folder.name());
  return named == Split::kUnsaid && IsGroupedByLetter(folder) ? Split::kTrain : named;
}

// Whether the folders `inner` are splits and not classes. A class may be called "train", so such a
// folder counts as a split only beside other splits, or if it contains class folders.
bool IsDivided(const Folders& inner) {
  const auto named = absl::c_count_if(
      inner, [](const Folder* folder) { return SplitOfFolder(*folder) != Split::kUnsaid; });
  const bool classes = absl::c_any_of(inner, [](const Folder* folder) {
    return SplitOfFolder(*folder) != Split::kUnsaid && !IsUnsorted(Unwrapped(*folder));
  });
  return named > 1 ? classes || named == std::ssize(inner)
                   : named == 1 && classes && inner.size() <= 2;
}

}  // namespace

bool IsPicture(const File& file) {
  constexpr auto kPictures = std::to_array<std::string_view>(
      {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".webp", ".heic", ".heif", ".avif", ".gif",
       ".tif", ".tiff", ".jxl", ".ppm", ".pgm", ".pbm", ".pnm", ".svg"});
  constexpr auto kOthers =
      std::to_array<std::string_view>({".txt", ".xml", ".json", ".csv", ".md", ".npy"});
  const std::string extension = file.extension();
  if (absl::c_linear_search(kPictures, extension)) return true;
  return !absl::c_linear_search(kOthers, extension) && !FormatOf(file.ReadPart(0, 32)).empty();
}

bool HoldsPictures(const Folder& folder) {
  return HoldsLoosePictures(folder) || absl::c_any_of(folder.folders, HoldsPictures);
}

absl::StatusOr<Parts> PictureParts(const Folder& folder, Reading& reading) {
  const Folder& root = Unwrapped(folder);
  const Folders inner = WithPictures(root);
  const bool divided = IsDivided(inner);
  const auto unlabelled = [&](const Folder* split) {
    return IsUnsorted(Unwrapped(*split)) && FindAnnotations(*split, root) == nullptr;
  };
  if (divided ? absl::c_all_of(inner, unlabelled) : inner.empty() && unlabelled(&root)) {
    return BadFile(root.path,
                   ": its pictures are not sorted by class. Give each class a folder, as in "
                   "pets/cat/1.jpg or pets/train/cat/1.jpg");
  }
  if (!divided) {
    const bool annotated = IsUnsorted(root) && !unlabelled(&root);
    return Parts{{Split::kUnsaid, root.path, [&root, annotated](Reading& context) {
                    return annotated ? ReadUnsorted(root, root, context)
                                     : ReadClasses(root, context);
                  }}};
  }

  ReportStrays(root, reading);
  // The training split says which classes there are, even if only the other one is read.
  std::vector<std::string> classes;
  const auto train = absl::c_find_if(
      inner, [](const Folder* split) { return SplitOfFolder(*split) == Split::kTrain; });
  if (train != inner.end() && reading.options.test_only && !IsUnsorted(Unwrapped(**train))) {
    for (const ClassFolder& each : ClassFoldersIn(Unwrapped(**train))) classes.push_back(each.name);
  }
  Parts parts;
  for (const Folder* split : inner) {
    const auto read = [&root, split, classes](Reading& context) {
      const Folder& sorted = Unwrapped(*split);
      absl::StatusOr<Examples> examples =
          IsUnsorted(sorted) ? ReadUnsorted(*split, root, context) : ReadClasses(sorted, context);
      if (examples.ok()) examples->class_names = DistinctLabels(classes);
      return examples;
    };
    parts.push_back({SplitOfFolder(*split), split->path, read});
  }
  return parts;
}

}  // namespace tinyrt::data
