// Small data files in the real formats.
#ifndef TINYRT_TESTS_SUPPORT_DATA_FILES_H_
#define TINYRT_TESTS_SUPPORT_DATA_FILES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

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

// As NumPy writes an array of this type, such as "<f4", and this shape, such as "(2, 3)".
std::string Npy(const std::string& type, const std::string& shape, const std::string& elements,
                bool fortran = false);

// The examples of ToyDataset(count, {1, 12, 12}, 3) as PNG files, in a folder for each class.
FileSet PictureFolders(int64_t count,
                       const std::vector<std::string>& classes = {"ant", "bee", "cat"});

std::string Gzip(const std::string& bytes);
std::string Zip(const FileSet& files);
// `links` are symbolic ones, with their targets.
std::string Tar(const FileSet& files, const FileSet& links = {});
std::string TarGz(const FileSet& files, const std::string& prefix);

void WriteAll(const TempFolder& folder, const FileSet& files, const std::string& prefix = "");

// Gives the fuzzer's body seeded mutations of a good file. Some must be accepted, and some not.
void ExpectToSurviveDamage(const std::string& good, int rounds = 300);

}  // namespace tinyrt::test

#endif  // TINYRT_TESTS_SUPPORT_DATA_FILES_H_
