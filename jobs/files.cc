#include "jobs/files.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>
#include <system_error>

#include "common/text.h"
#include "jobs/report.h"
#include "tinyrt/error.h"

namespace tinyrt::jobs {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void CannotWrite(const std::string& flag, const std::string& path,
                              std::error_code why) {
  throw Error(ErrorCode::kIo, Cat(flag, " ", path, ": cannot write it: ", why.message()));
}

std::error_code LastError() { return {errno != 0 ? errno : EIO, std::generic_category()}; }

fs::path DraftOf(const fs::path& path) {
  return fs::path(path) += Cat(".", std::random_device()(), ".part");
}

std::error_code Fill(const fs::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? std::error_code() : LastError();
}

}  // namespace

void CheckWritable(const std::string& flag, const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error))
    CannotWrite(flag, path, std::make_error_code(std::errc::is_a_directory));
  if (fs::exists(path, error)) {
    if (!std::ofstream(fs::path(path), std::ios::app)) CannotWrite(flag, path, LastError());
    if (!fs::is_regular_file(path, error)) return;
  }
  // WriteFile() first writes a temporary file beside `path`, so check that one can be created and
  // has room for some data.
  const fs::path draft = DraftOf(path);
  const std::error_code failure = Fill(draft, std::string(4096, ' '));
  fs::remove(draft, error);
  if (failure) CannotWrite(flag, path, failure);
}

void WriteFile(const std::string& flag, const std::string& path, std::string_view contents) {
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::is_other(old)) {  // A pipe or a device cannot be replaced.
    if (const std::error_code failure = Fill(path, contents)) CannotWrite(flag, path, failure);
    return;
  }
  // Resolves a symbolic link, so that its target is replaced and the link remains.
  fs::path real = fs::weakly_canonical(path, error);
  if (error) real = path;
  const fs::path draft = DraftOf(real);
  std::error_code failure = Fill(draft, contents);
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  if (!failure) fs::rename(draft, real, failure);
  if (!failure) return;
  fs::remove(draft, error);
  CannotWrite(flag, path, failure);
}

void CheckOurs(const std::string& flag, const std::string& path, std::string_view mark) {
  std::error_code error;
  if (!fs::is_regular_file(path, error) || fs::is_empty(path, error)) return;
  std::string start(128, '\0');
  std::ifstream(fs::path(path), std::ios::binary).read(start.data(), std::ssize(start));
  if (start.find(mark) != std::string::npos) return;
  throw UsageError(Cat(flag, " would overwrite ", path, ", which it did not write. Give ", flag,
                       " the name of a new file, or delete that one"));
}

void MakeFolder(const std::string& flag, const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    throw Error(ErrorCode::kIo, Cat(flag, " ", path, ": cannot make it: ", error.message()));
}

}  // namespace tinyrt::jobs
