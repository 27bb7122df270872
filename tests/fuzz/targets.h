// The body of the fuzzer, which the tests also run on seeded mutations.
#ifndef TINYRT_TESTS_FUZZ_TARGETS_H_
#define TINYRT_TESTS_FUZZ_TARGETS_H_

#include <string_view>

namespace tinyrt::test {

// Gives the bytes to every parser that we wrote, and runs a small model if they are one. Returns
// whether any parser accepted them.
bool ParseAnyFile(std::string_view bytes);

}  // namespace tinyrt::test

#endif  // TINYRT_TESTS_FUZZ_TARGETS_H_
