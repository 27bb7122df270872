// Builds the training and test splits from the parts of a data set.
#include <algorithm>
#include <cmath>
#include <list>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "base/platform.h"
#include "common/random.h"
#include "data/classes.h"
#include "data/formats.h"
#include "data/masks.h"
#include "data/picture_files.h"
#include "tinyrt/data.h"

namespace tinyrt::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxSide = 16384;

// Some of the examples of a part.
struct Selection {
  const std::string& label(int64_t example) const {
    return examples->labels[static_cast<size_t>(example)];
  }

  const Part* part;
  std::shared_ptr<const Examples> examples;
  std::vector<int64_t> indices;
};

absl::Status CheckOptions(const LoadOptions& options) {
  const auto side = [](int64_t size) {
    return size == kFreeAxis || (size > 0 && size <= kMaxSide);
  };
  if (options.picture_shape.size() != 3 || !std::ranges::all_of(options.picture_shape, side) ||
      !side(std::max<int64_t>(0, options.usual_side))) {
    return Invalid("a picture's shape is [channels, height, width], each free or up to ", kMaxSide,
                   ", not ", options.picture_shape);
  }
  if (!(options.test_share > 0 && options.test_share < 1)) {
    return Invalid("the share to test on is between 0 and 1, not ", options.test_share);
  }
  if (options.classes < 0 || options.classes > 1'000'000)
    return Invalid("a model cannot have ", options.classes, " classes");
  return absl::OkStatus();
}

// Reads the first of `splits` that the data set has with labels. Returns nullopt if there is none.
absl::StatusOr<std::optional<Selection>> ReadFirst(const Parts& parts,
                                                   std::initializer_list<Split> splits,
                                                   Reading& reading) {
  for (const Split split : splits) {
    std::vector<std::string> origins;
    for (const Part& part : parts) {
      if (part.split == split) origins.push_back(part.origin);
    }
    if (origins.empty()) continue;
    if (origins.size() > 1) {
      return Invalid("there are several data sets: ", ListSome(origins),
                     R"(. Choose one, or put "train" and "test" into the names of its splits)");
    }
    const Part& part = *std::ranges::find(parts, split, &Part::split);
    ASSIGN_OR_RETURN(Examples examples, part.read(reading));
    std::vector<int64_t> indices(examples.labels.size());
    std::iota(indices.begin(), indices.end(), 0);
    if (indices.empty()) {
      reading.notes.push_back(Cat(part.origin, ": it has no labels"));
      continue;
    }
    if (!examples.files.empty()) {
      ASSIGN_OR_RETURN(indices, About(part.origin, DecodeFiles(examples, reading)));
    }
    if (!examples.mask_files.empty())
      RETURN_IF_ERROR(About(part.origin, DecodeMasks(examples, indices, reading)));
    return Selection{&part, std::make_shared<const Examples>(std::move(examples)),
                     std::move(indices)};
  }
  return std::nullopt;
}

// For a table with a column that names each example's split: leaves the training examples in `all`
// and returns the test examples. Returns nullopt unless the table has both.
std::optional<Selection> SplitAsMarked(Selection& all, Reading& reading) {
  const std::vector<Split>& splits = all.examples->splits;
  std::map<Split, std::vector<int64_t>> members;
  if (splits.empty()) return std::nullopt;
  for (const int64_t example : all.indices)
    members[splits[static_cast<size_t>(example)]].push_back(example);
  const Split tested = members.contains(Split::kTest) ? Split::kTest : Split::kValidation;
  if (!members.contains(Split::kTrain) || !members.contains(tested)) return std::nullopt;
  if (members.size() > 2)
    reading.notes.push_back(Cat(all.part->origin, ": its rows for validation are not used"));
  all.indices = members[Split::kTrain];
  return Selection{all.part, all.examples, members[tested]};
}

// Moves a share of each class out of `train`, and returns it as the test split. A class with two or
// more examples has at least one in each split.
Selection HoldOut(Selection& train, const LoadOptions& options) {
  std::map<std::string, std::vector<int64_t>> members;
  for (const int64_t example : std::exchange(train.indices, {}))
    members[train.label(example)].push_back(example);
  Selection test = train;
  for (auto& [label, examples] : members) {
    const uint64_t key = MixKey(options.seed, examples.size());
    for (size_t i = examples.size(); i > 1; --i)
      std::swap(examples[i - 1], examples[MixKey(key, i) % i]);
    const int64_t share = std::llround(options.test_share * static_cast<double>(examples.size()));
    const auto cut =
        examples.begin() + std::min(std::max<int64_t>(share, 1), std::ssize(examples) - 1);
    test.indices.insert(test.indices.end(), examples.begin(), cut);
    train.indices.insert(train.indices.end(), cut, examples.end());
  }
  std::ranges::sort(train.indices);
  std::ranges::sort(test.indices);
  return test;
}

std::vector<std::string> LabelsOf(const Selection& selection) {
  std::vector<std::string> labels;
  for (const int64_t example : selection.indices) labels.push_back(selection.label(example));
  return labels;
}

absl::StatusOr<Classes> ClassesOf(const Selection& selection, Reading& reading) {
  std::vector<std::string> names = selection.examples->class_names;
  const bool masks = selection.examples->masks.size() > 0;
  if (names.empty()) names = masks ? MaskClasses(reading) : DistinctLabels(LabelsOf(selection));
  const bool folders = !masks && !selection.examples->files.empty();
  return About(selection.part->origin, Classes::Match(names, folders, reading));
}

absl::StatusOr<Tensor> NumberLabels(const Selection& selection, const Classes& classes) {
  std::vector<int64_t> numbers;
  for (const int64_t example : selection.indices) {
    ASSIGN_OR_RETURN(numbers.emplace_back(), classes.NumberOf(selection.label(example)));
  }
  return Tensor::Of(numbers, {std::ssize(numbers)});
}

absl::StatusOr<Dataset> Assemble(const Selection& selection, const Classes& classes,
                                 const Reading& reading) {
  const Examples& examples = *selection.examples;
  Dataset data = examples.store.Select(selection.indices, reading.options.threads);
  data.class_names = classes.names();
  ASSIGN_OR_RETURN(data.labels,
                   About(selection.part->origin,
                         examples.masks.size() > 0
                             ? NumberMasks(examples.masks, selection.indices, classes, reading)
                             : NumberLabels(selection, classes)));
  if (examples.files.empty()) return data;
  for (const int64_t example : selection.indices)
    data.files.push_back(examples.files[static_cast<size_t>(example)].path);
  return data;
}

absl::StatusOr<Loaded> LoadParts(Parts parts, const std::string& path, Reading& reading) {
  const LoadOptions& options = reading.options;
  if (parts.size() == 1 && !options.test_only) parts[0].split = Split::kUnsaid;
  std::optional<Selection> train;
  std::optional<Selection> test;
  if (!options.test_only) {
    ASSIGN_OR_RETURN(train, ReadFirst(parts, {Split::kTrain, Split::kUnsaid}, reading));
  }
  if (options.test_only || train) {
    ASSIGN_OR_RETURN(test, ReadFirst(parts, {Split::kTest, Split::kValidation}, reading));
  }
  if (options.test_only && !test) {
    ASSIGN_OR_RETURN(test, ReadFirst(parts, {Split::kTrain, Split::kUnsaid}, reading));
    if (auto marked = test ? SplitAsMarked(*test, reading) : std::nullopt) {
      train = std::exchange(test, std::move(marked));
    } else if (test && SplitOf(fs::path(path).filename().string()) < Split::kTest) {
      reading.notes.push_back(
          Cat(path, " has no test split, so all of it counts, even what a model was trained on"));
    }
  }
  if (!train && !test)
    return BadFile(path, ": it holds no labelled examples",
                   options.test_only ? "" : " to train on");
  if (!options.test_only) {
    std::optional<Selection> marked = SplitAsMarked(*train, reading);
    if (!test) test = std::move(marked);
    NoteTinyClasses(LabelsOf(*train), reading);
  }
  if (!test) {
    test = HoldOut(*train, options);
    if (test->indices.empty())
      return BadFile(path, ": no class has two examples, so none is left to test on");
    reading.notes.push_back(Cat(path, " has no test split, so ",
                                std::lround(100 * options.test_share),
                                "% of each class is held out, by seed ", options.seed));
  }
  for (const Part& part : parts) {
    const bool named = std::ranges::any_of(reading.notes, [&](const std::string& note) {
      return note.starts_with(part.origin + ":");
    });
    const bool used =
        &part == test->part || (train ? &part == train->part : part.split == Split::kTrain);
    if (!used && !named) reading.notes.push_back(Cat(part.origin, ": it is not used"));
  }

  ASSIGN_OR_RETURN(const Classes classes, ClassesOf(train ? *train : *test, reading));
  Loaded loaded;
  ASSIGN_OR_RETURN(loaded.test, Assemble(*test, classes, reading));
  if (options.test_only) return loaded;
  ASSIGN_OR_RETURN(loaded.train, Assemble(*train, classes, reading));
  if (loaded.train.picture_shape() != loaded.test.picture_shape()) {
    return BadFile(path, ": its training images are ", loaded.train.picture_shape(),
                   ", but its test images are ", loaded.test.picture_shape());
  }
  return loaded;
}

Loaded LoadAndReport(const Parts& parts, const std::string& origin, Reading& reading) {
  Loaded loaded = OrThrow(LoadParts(parts, origin, reading));
  loaded.skipped = std::move(reading.skipped);
  loaded.notes = std::move(reading.notes);
  for (const auto& [black, white] : reading.standardised) {
    loaded.mean.push_back(static_cast<float>(-black / (white - black)));
    loaded.deviation.push_back(static_cast<float>(1 / (white - black)));
  }
  return loaded;
}

}  // namespace

Loaded TINYRT_CXX_ABI::Load(const fs::path& path, const LoadOptions& options) {
  OrThrow(CheckOptions(options));
  Reading reading = {options};
  std::list<Folder> trees;
  return LoadAndReport(OrThrow(FindParts(path.string(), trees, reading)), path.string(), reading);
}

Loaded TINYRT_CXX_ABI::LoadArrays(const Arrays& arrays, const LoadOptions& options) {
  OrThrow(CheckOptions(options));
  Reading reading = {options};
  return LoadAndReport(OrThrow(ArrayParts(arrays, options)), "the data", reading);
}

fs::path TINYRT_CXX_ABI::CachePath(const std::string& name) {
  const fs::path chosen = GetEnv("TINYRT_DATA_DIR").value_or("");
  if (!chosen.empty()) return chosen / name;
  if (const fs::path cache = UserCacheFolder(); !cache.empty()) return cache / "tinyrt" / name;
  throw Error(ErrorCode::kNotFound, "there is no cache folder: set TINYRT_DATA_DIR or HOME");
}

}  // namespace tinyrt::data
