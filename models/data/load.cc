// Finds the data set that a path means, and tells its format from the names of its files.
#include <algorithm>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "models/data/cifar.h"
#include "models/data/idx.h"
#include "runtime/files.h"
#include "runtime/platform.h"
#include "tinyrt/data.h"

namespace tinyrt::data {
namespace {

namespace fs = std::filesystem;

// As deep as torchvision's "MNIST/raw", under one more folder.
constexpr int kMaxDepth = 3;
constexpr size_t kMaxFolders = 1000;

bool IsFolder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool IsHidden(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name == "__MACOSX";
}

// "train-images-idx3-ubyte" for "Train-Images.idx3-ubyte.gz". Empty if it is no IDX file's name.
std::string IdxName(const fs::path& path) {
  std::string name = absl::AsciiStrToLower(path.filename().string());
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  absl::c_replace_if(
      name, [](char c) { return c == '.' || c == '_'; }, '-');
  return !IsHidden(path) && name.ends_with("ubyte") && absl::StrContains(name, "-idx") ? name : "";
}

bool IsCifarBatch(const fs::path& path, const char* extension = ".bin") {
  const std::string stem = path.stem().string();
  return path.extension() == extension && (stem == "test_batch" || stem.starts_with("data_batch_"));
}

bool IsCifarArchive(const fs::path& path) {
  const std::string name = absl::AsciiStrToLower(path.filename().string());
  return name.starts_with("cifar-10-binary.") && !name.ends_with(".part") && !IsFolder(path);
}

// `role` is "images" or "labels".
absl::StatusOr<fs::path> FindIdxFile(const fs::path& folder, Split split, const std::string& role) {
  const bool train = split == Split::kTrain;
  std::set<std::string> names;
  std::vector<fs::path> found;
  for (fs::path path : ListFolder(folder)) {
    const std::string name = IdxName(path);
    const auto has = [&](const char* half) {
      return absl::StrContains(name, Cat(half, "-", role));
    };
    if (!(train ? has("train") : has("t10k") || has("test"))) continue;
    // Some unpackers put each file into a folder of its own name.
    if (IsFolder(path)) {
      const std::vector<fs::path> inner = ListFolder(path);
      const auto same =
          absl::c_find_if(inner, [&](const fs::path& file) { return IdxName(file) == name; });
      if (same == inner.end()) continue;
      path = *same;
    }
    names.insert(name);
    found.push_back(path);
  }
  if (found.empty()) {
    return BadFile(folder.string(), ": it has IDX files, but no ", train ? "train-" : "t10k-", role,
                   role == "images" ? "-idx3-ubyte" : "-idx1-ubyte");
  }
  if (names.size() > 1) {
    return Invalid(folder.string(), ": it holds several data sets (", absl::StrJoin(names, ", "),
                   "); put the one that you mean into a folder of its own");
  }
  // Of copies of one file, an unpacked one is the quickest to read.
  absl::c_stable_partition(found, [](const fs::path& path) { return path.extension() != ".gz"; });
  return found.front();
}

bool HoldsIdx(const std::vector<fs::path>& entries) {
  return absl::c_any_of(entries, [](const fs::path& entry) { return !IdxName(entry).empty(); });
}

// The shallowest folder or archive at or under `root` that holds a data set.
absl::StatusOr<fs::path> Locate(const fs::path& root) {
  std::vector<fs::path> level = {root};
  bool pickled = false;
  for (int depth = 0; depth <= kMaxDepth; ++depth) {
    std::vector<std::string> sets;
    std::vector<fs::path> below;
    for (const fs::path& folder : level) {
      const std::vector<fs::path> entries = ListFolder(folder);
      const auto batch = [](const fs::path& entry) { return IsCifarBatch(entry); };
      if (HoldsIdx(entries) || absl::c_any_of(entries, batch)) {
        sets.push_back(folder.string());
      } else if (const auto archive = absl::c_find_if(entries, IsCifarArchive);
                 archive != entries.end()) {
        sets.push_back(archive->string());
      }
      for (const fs::path& entry : entries) {
        pickled = pickled || IsCifarBatch(entry, "");
        if (below.size() < kMaxFolders && !IsHidden(entry) && IsFolder(entry))
          below.push_back(entry);
      }
    }
    if (sets.size() == 1) return sets[0];
    if (sets.size() > 1) {
      return Invalid(root.string(), ": it holds several data sets; name one of ",
                     absl::StrJoin(sets, ", "));
    }
    level = std::move(below);
  }
  if (pickled) {
    return Unsupported(root.string(),
                       ": it holds CIFAR-10's Python version; tinyrt reads the "
                       "binary version, cifar-10-binary.tar.gz");
  }
  return Fail(ErrorCode::kNotFound, root.string(),
              ": found no data set there; expected IDX files such as "
              "train-images-idx3-ubyte, or CIFAR-10's data_batch_1.bin");
}

absl::StatusOr<Dataset> LoadAny(fs::path path, Split split) {
  std::error_code error;
  if (!fs::exists(path, error)) {
    if (error) return Fail(ErrorCode::kIo, path.string(), ": ", error.message());
    return Fail(ErrorCode::kNotFound, path.string(), ": no such file or folder");
  }
  if (IsFolder(path)) {
    if (const fs::directory_iterator first(path, error); error) {
      return Fail(ErrorCode::kIo, path.string(), ": ", error.message());
    }
    ASSIGN_OR_RETURN(path, Locate(path));
  } else if (!IdxName(path).empty() || IsCifarBatch(path)) {
    path = path.has_parent_path() ? path.parent_path() : ".";  // One file stands for its set.
  }
  if (!HoldsIdx(ListFolder(path))) return LoadCifar(path, split);
  ASSIGN_OR_RETURN(const fs::path images, FindIdxFile(path, split, "images"));
  ASSIGN_OR_RETURN(const fs::path labels, FindIdxFile(path, split, "labels"));
  return LoadIdx(images, labels);
}

}  // namespace

Dataset Load(const fs::path& path, Split split) { return OrThrow(LoadAny(path, split)); }

fs::path CachePath(const std::string& name) {
  const auto from = [](const char* variable) { return fs::path(GetEnv(variable).value_or("")); };
  if (const fs::path chosen = from("TINYRT_DATA_DIR"); !chosen.empty()) return chosen / name;
  if (const fs::path cache = from("XDG_CACHE_HOME"); cache.is_absolute())
    return cache / "tinyrt" / name;
  if (const fs::path home = from("HOME"); !home.empty()) return home / ".cache/tinyrt" / name;
  throw Error(ErrorCode::kNotFound, "there is no cache folder: set TINYRT_DATA_DIR or HOME");
}

}  // namespace tinyrt::data
