#include "tests/support/process.h"

#include <utility>

namespace tinyrt::test {

Outcome Tinyrt(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "tinyrt");
  return Process(std::move(arguments)).Wait();
}

std::string FailureOf(int exit_code, const std::vector<std::string>& arguments) {
  const Outcome outcome = Tinyrt(arguments);
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  const size_t at = outcome.err.find("tinyrt: error: ");
  EXPECT_NE(at, std::string::npos) << outcome.err;
  EXPECT_EQ(at, outcome.err.rfind("tinyrt: error: "));
  return at == std::string::npos ? "" : outcome.err.substr(at);
}

}  // namespace tinyrt::test
