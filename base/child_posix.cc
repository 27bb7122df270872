#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/platform.h"

namespace tinyrt {

bool IsRestartedChild() { return false; }

std::string RunInChild(const std::string& /*name*/, std::chrono::seconds limit,
                       const std::function<void()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  const pid_t child = fork();
  if (child == 0) {
    // A child that is stuck in the kernel must not keep the parent's output open.
    const int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    // Ends a hung child even if the parent has already exited.
    alarm(static_cast<unsigned>(2 * limit.count()));
    [&]() noexcept { work(); }();
    _exit(write(ends[1], "!", 1) == 1 ? 0 : 1);
  }
  close(ends[1]);
  pollfd answer = {ends[0], POLLIN, 0};
  int ready = 0;
  do {
    ready = poll(&answer, 1, static_cast<int>(std::chrono::milliseconds(limit).count()));
  } while (ready < 0 && errno == EINTR);
  char byte = 0;
  const bool finished = ready > 0 && read(ends[0], &byte, 1) == 1;
  close(ends[0]);
  if (child < 0) return "";
  if (ready == 0) {
    kill(child, SIGKILL);
    return Cat("did not answer within ", limit.count(), " s");
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (finished) return "";
  return WIFSIGNALED(status) ? Cat("crashed with signal ", WTERMSIG(status)) : "ended the process";
}

}  // namespace tinyrt
