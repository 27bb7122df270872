// From the labels that a data set has to the numbers of a model's classes.
#ifndef TINYRT_DATA_CLASSES_H_
#define TINYRT_DATA_CLASSES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "data/examples.h"

namespace tinyrt::data {

class Classes {
 public:
  // `own` are the data's classes, in order. They stand unless the options give a model's.
  // `folders` says that they are the names of folders.
  static absl::StatusOr<Classes> Match(const std::vector<std::string>& own, bool folders,
                                       Reading& reading);

  const std::vector<std::string>& names() const { return names_; }
  absl::StatusOr<int64_t> NumberOf(const std::string& label) const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, int64_t> numbers_;
};

// Each once: numbers by their value, and names in natural order.
std::vector<std::string> DistinctLabels(const std::vector<std::string>& labels);

// Notes the classes that have so few examples that they may be slips of the pen.
void NoteTinyClasses(const std::vector<std::string>& labels, Reading& reading);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_CLASSES_H_
