// Names and text as people write them.
#ifndef TINYRT_DATA_TEXT_H_
#define TINYRT_DATA_TEXT_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tinyrt::data {

// Puts "2" before "10", and is otherwise by bytes.
bool NaturalLess(std::string_view a, std::string_view b);

// Whether one of `words`, in lower case, is a word of `name`, as "x" is of "trainX" and "X_test".
bool HasWord(std::string_view name, std::initializer_list<std::string_view> words);

// For "7", "07", "7.0" and "7e0" alike.
std::optional<int64_t> WholeNumber(std::string_view text);

// "a, b, c and 12 more"
std::string ListSome(const std::vector<std::string>& names);

enum class Split { kUnsaid, kTrain, kTest, kValidation };

// What the name of a file, a folder or an array says of the examples in it.
Split SplitOf(std::string_view name);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_TEXT_H_
