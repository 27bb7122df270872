// The smallest files that our readers take for libraries. No loader would.
#ifndef TINYRT_TESTS_SUPPORT_BINARIES_H_
#define TINYRT_TESTS_SUPPORT_BINARIES_H_

#include <string>
#include <vector>

namespace tinyrt::test {

std::string Elf(const std::string& soname, const std::vector<std::string>& needed = {},
                const std::string& runpath = "");
std::string Dll(const std::vector<std::string>& imports = {});

// Adds a table of dynamic symbols, and GPU code, to an Elf(). Each of `gpu_code` is one source
// file's targets, such as {"sm_86", "compute_86", "sm_90a"}.
struct Sections {
  std::vector<std::string> defined = {};
  std::vector<std::string> imported = {};
  std::vector<std::vector<std::string>> gpu_code = {};
};
std::string With(std::string elf, const Sections& sections);

}  // namespace tinyrt::test

#endif  // TINYRT_TESTS_SUPPORT_BINARIES_H_
