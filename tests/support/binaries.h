// The smallest files that our readers take for libraries. No loader would.
#ifndef TINYRT_TESTS_SUPPORT_BINARIES_H_
#define TINYRT_TESTS_SUPPORT_BINARIES_H_

#include <string>
#include <vector>

namespace tinyrt::test {

std::string Elf(const std::string& soname, const std::vector<std::string>& needed = {},
                const std::string& runpath = "");
std::string Dll(const std::vector<std::string>& imports = {});

}  // namespace tinyrt::test

#endif  // TINYRT_TESTS_SUPPORT_BINARIES_H_
