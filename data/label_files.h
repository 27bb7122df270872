// Text files that name the classes, or that give the class of each picture.
#ifndef TINYRT_DATA_LABEL_FILES_H_
#define TINYRT_DATA_LABEL_FILES_H_

#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "data/tree.h"

namespace tinyrt::data {

// As LoadClassNames().
absl::StatusOr<std::vector<std::string>> ReadClassNames(const File& file);

// The label of each picture, by its file's name. Each line starts with a path and a label.
absl::StatusOr<std::map<std::string, std::string>> ReadAnnotations(const File& file);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_LABEL_FILES_H_
