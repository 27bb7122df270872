#include "models/data/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <filesystem>
#include <memory>

#include "models/data/idx.h"
#include "runtime/files.h"

namespace tinyrt::data {

absl::StatusOr<Files> Unpack(std::string_view bytes, const std::set<std::string>& wanted,
                             const std::string& bare_name) {
  if (const std::string kind = RecogniseWrongFile(bytes); !kind.empty()) return BadFile(kind);
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  if (!reader) throw std::bad_alloc();
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_zip(reader.get());
  archive_read_support_format_raw(reader.get());
  const auto damaged = [&] {
    const char* reason = archive_error_string(reader.get());
    return BadFile("the archive is truncated or damaged",
                   reason != nullptr ? Cat(" (", reason, ")") : "");
  };
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK)
    return damaged();

  Files files;
  uint64_t total = 0;
  std::array<char, 1 << 16> chunk{};
  for (archive_entry* entry = nullptr;;) {
    const int result = archive_read_next_header(reader.get(), &entry);
    if (result == ARCHIVE_EOF) return files;
    if (result < ARCHIVE_WARN) return damaged();
    const char* path = archive_entry_pathname(entry);
    const std::string name =
        archive_format(reader.get()) == ARCHIVE_FORMAT_RAW
            ? bare_name
            : std::filesystem::path(path != nullptr ? path : "").filename().string();
    const bool keep = wanted.contains(name) && archive_entry_filetype(entry) == AE_IFREG;
    if (keep && !files.try_emplace(name).second)
      return BadFile("the archive holds ", name, " twice");
    // Other entries are read too, so that the limit also bounds the time.
    while (const la_ssize_t got = archive_read_data(reader.get(), chunk.data(), chunk.size())) {
      if (got < 0) return damaged();
      total += static_cast<uint64_t>(got);
      if (total > kMaxDataBytes) {
        return BadFile("the archive unpacks to more than the limit of ",
                       FormatBytes(kMaxDataBytes));
      }
      if (keep) files[name].append(chunk.data(), static_cast<size_t>(got));
    }
  }
}

}  // namespace tinyrt::data
