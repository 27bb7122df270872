#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "runtime/files.h"

namespace tinyrt {
namespace {

bool WriteAll(int file, std::string_view rest) {
  while (!rest.empty()) {
    const ssize_t written = write(file, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) rest.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

}  // namespace

absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view contents) {
  const auto failure = [&](int number) {
    return Fail(ErrorCode::kIo, path.string(),
                ": cannot write it: ", std::generic_category().message(number));
  };
  static std::atomic<int> counter = 0;
  const std::string draft = Cat(path.string(), ".", getpid(), "-", counter++, ".part");
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (file < 0) return failure(errno);
  int error = WriteAll(file, contents) && fsync(file) == 0 ? 0 : errno;
  if (close(file) != 0 && error == 0) error = errno;
  if (error == 0 && std::rename(draft.c_str(), path.c_str()) != 0) error = errno;
  if (error == 0) return absl::OkStatus();
  unlink(draft.c_str());
  return failure(error);
}

}  // namespace tinyrt
