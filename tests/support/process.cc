#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <utility>

namespace tinyrt::test {

Process::Process(std::vector<std::string> words) {
  words[0] = (std::filesystem::path(TINYRT_BINARY_DIR) / "bin" / words[0]).string();
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, folder_.Write("out", "").c_str(),
                                   O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, folder_.Write("err", "").c_str(),
                                   O_WRONLY, 0);
  const int error = posix_spawn(&id_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot start " + words[0]);
}

void Process::Signal(int number) const { kill(id_, number); }

Outcome Process::Wait() const {
  int status = 0;
  waitpid(id_, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), folder_.Read("out"),
          folder_.Read("err")};
}

Outcome Tinyrt(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "tinyrt");
  return Process(std::move(arguments)).Wait();
}

std::string FailureOf(int exit_code, const std::vector<std::string>& arguments) {
  const Outcome outcome = Tinyrt(arguments);
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  const size_t at = outcome.err.find("tinyrt: error: ");
  EXPECT_EQ(at, outcome.err.rfind("tinyrt: error: "));
  return at == std::string::npos ? "" : outcome.err.substr(at);
}

}  // namespace tinyrt::test
