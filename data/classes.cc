#include "data/classes.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "data/unicode.h"

namespace tinyrt::data {
namespace {

constexpr size_t kMaxClasses = 16384;

using Names = std::vector<std::string>;

// The form in which names are compared loosely: "07" matches "7", and "Sea_Lion" "sea lion".
std::string KeyOf(const std::string& name) {
  if (const std::optional<int64_t> number = WholeNumber(name)) return Cat(*number);
  std::string key = CaseFolded(name);
  std::ranges::replace(key, '_', ' ');
  absl::StripAsciiWhitespace(&key);
  return key;
}

// Whether at most one character was changed, added or left out, or two neighbours were swapped.
bool DifferBySlip(std::string_view a, std::string_view b) {
  const auto start = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  a.remove_prefix(start);
  b.remove_prefix(start);
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.remove_suffix(1);
    b.remove_suffix(1);
  }
  return (a.size() < 2 && b.size() < 2) ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

// tinyrt sorts the folder "2" before "10", but most other training programs sort names as text.
// Adds a note if the two orders differ.
void NoteOrderAsText(const Names& own, Reading& reading) {
  Names as_text = own;
  absl::c_sort(as_text);
  if (as_text == own) return;
  reading.notes.push_back(
      Cat("the model does not name its classes, and 2 is taken to come before 10. torchvision and "
          "Keras sort folders as text: ",
          ListSome(as_text), ". If one of them trained it, give that order, as with --labels"));
}

Names Counting(size_t count) {
  Names names;
  while (names.size() < count) names.push_back(Cat(names.size()));
  return names;
}

}  // namespace

Names DistinctLabels(const Names& labels) {
  std::set<std::string> distinct;
  for (const std::string& label : std::set(labels.begin(), labels.end()))
    distinct.insert(Normalised(label));
  Names names(distinct.begin(), distinct.end());
  absl::c_sort(names, NaturalLess);
  if (absl::c_all_of(names, WholeNumber)) std::ranges::stable_sort(names, {}, WholeNumber);
  return names;
}

void NoteTinyClasses(const Names& labels, Reading& reading) {
  constexpr size_t kMostNotes = 5;
  std::map<std::string, int64_t> counts;
  for (const std::string& label : labels) ++counts[Normalised(label)];
  if (counts.size() > kMaxClasses) return;
  std::vector<std::pair<int64_t, std::string>> by_size;
  for (const auto& [name, count] : counts) by_size.emplace_back(count, name);
  absl::c_sort(by_size);
  const int64_t usual = by_size[by_size.size() / 2].first;
  for (size_t i = 0; i < std::min(kMostNotes, by_size.size()); ++i) {
    const auto& [count, name] = by_size[i];
    const std::string key = KeyOf(name);
    std::string meant;
    for (const auto& [other_count, other] : by_size) {
      // Skip numbers and single letters, which differ by one character without being typos.
      if (other_count >= 3 * count && key.size() > 1 && !WholeNumber(key) &&
          DifferBySlip(key, KeyOf(other)))
        meant = other;
    }
    if (meant.empty() && (count > 2 ? 50 : 5) * count > usual) continue;
    reading.notes.push_back(Cat("the class ", Quote(name), " has only ", count,
                                " example(s); is it a slip",
                                meant.empty() ? " of the pen" : " for " + Quote(meant), "?"));
  }
}

absl::StatusOr<Classes> Classes::Match(const Names& own, bool folders, Reading& reading) {
  if (own.size() > kMaxClasses) {
    return BadFile("it has ", own.size(), " different labels, and the limit is ", kMaxClasses);
  }
  if (const auto name = absl::c_find_if_not(own, IsUtf8); name != own.end()) {
    return BadFile("the class ", Quote(*name), " is not in UTF-8; ",
                   folders ? "rename its folder" : "save the file as UTF-8");
  }
  const LoadOptions& options = reading.options;
  if (folders && options.class_names.empty() && options.classes == std::ssize(own))
    NoteOrderAsText(own, reading);
  const Names numbers =
      Counting(std::max(options.class_names.size(), static_cast<size_t>(options.classes)));
  Classes classes;
  // Numbers the classes by their index in `keys`, and names them `names`. Returns whether every
  // class of the data is among `keys`.
  const auto adopt = [&](const Names& keys, const Names& names) {
    classes.names_ = names;
    classes.numbers_.clear();
    for (size_t i = 0; i < keys.size(); ++i) classes.numbers_.emplace(Normalised(keys[i]), i);
    for (size_t i = 0; i < keys.size(); ++i) classes.numbers_.emplace(KeyOf(keys[i]), i);
    return absl::c_all_of(own,
                          [&](const std::string& name) { return classes.NumberOf(name).ok(); });
  };
  const Names& wanted = options.class_names.empty() ? numbers : options.class_names;
  if (adopt(wanted, wanted)) return classes;
  if (!absl::c_all_of(wanted, WholeNumber) && adopt(numbers, wanted)) return classes;
  if (options.class_names.empty() ||
      (wanted == numbers && own.size() == wanted.size() && !absl::c_any_of(own, WholeNumber))) {
    if (!wanted.empty())
      reading.notes.push_back(
          Cat("the model does not name its classes, so they are taken to be, in order: ",
              ListSome(own)));
    adopt(own, own);
    return classes;
  }
  adopt(wanted, wanted);
  return classes;  // NumberOf() will report the label that the model lacks.
}

absl::StatusOr<int64_t> Classes::NumberOf(const std::string& label) const {
  auto found = numbers_.find(label);
  if (found == numbers_.end()) found = numbers_.find(Normalised(label));
  if (found == numbers_.end()) found = numbers_.find(KeyOf(label));
  if (found != numbers_.end()) return found->second;
  return BadFile("its label ", Quote(label), " is out of range: the classes are ",
                 ListSome(names_));
}

}  // namespace tinyrt::data
