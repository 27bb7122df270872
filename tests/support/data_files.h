// Small data files in the real formats.
#ifndef TINYRT_TESTS_SUPPORT_DATA_FILES_H_
#define TINYRT_TESTS_SUPPORT_DATA_FILES_H_

#include <cstdint>
#include <map>
#include <string>

#include "tests/support/helpers.h"

namespace tinyrt::test {

using FileSet = std::map<std::string, std::string>;

// The images and labels of ToyDataset(count, {1, 12, 12}, 10).
std::string IdxImages(int64_t count);
std::string IdxLabels(int64_t count);

// 40 training and 20 test examples, under MNIST's names.
FileSet MnistFiles();
// Six batches of 4 examples each.
FileSet CifarFiles();

std::string Gzip(const std::string& bytes);
std::string TarGz(const FileSet& files, const std::string& prefix);

void WriteAll(const TempFolder& folder, const FileSet& files, const std::string& prefix = "");

}  // namespace tinyrt::test

#endif  // TINYRT_TESTS_SUPPORT_DATA_FILES_H_
