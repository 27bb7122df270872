// Text files that name the classes, or that give the class of each picture.
#ifndef TINYRT_DATA_LABEL_FILES_H_
#define TINYRT_DATA_LABEL_FILES_H_

#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "data/tree.h"

namespace tinyrt::data {

// Implements LoadClassNames(), and also reads files inside archives.
absl::StatusOr<std::vector<std::string>> ReadClassNames(const File& file);

// Maps each picture's file name to its label. Each line of `file` starts with a path and a label.
absl::StatusOr<std::map<std::string, std::string>> ReadAnnotations(const File& file);

}  // namespace tinyrt::data

#endif  // TINYRT_DATA_LABEL_FILES_H_
