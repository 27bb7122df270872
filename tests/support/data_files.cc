#include "tests/support/data_files.h"

#include <archive.h>
#include <archive_entry.h>

#include "plugin/text.h"

namespace tinyrt::test {
namespace {

std::string IdxHeader(const Shape& shape) {
  std::string header = {0, 0, 8, static_cast<char>(shape.size())};
  for (const int64_t size : shape) {
    for (const int shift : {24, 16, 8, 0}) header += static_cast<char>(size >> shift);
  }
  return header;
}

std::string Pack(const FileSet& files, const std::string& prefix, int format) {
  std::string packed(1 << 20, '\0');
  size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_add_filter_gzip(writer);
  archive_write_set_format(writer, format);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, packed.data(), packed.size(), &size);
  for (const auto& [name, contents] : files) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, (prefix + name).c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(contents));
    archive_write_header(writer, entry);
    archive_write_data(writer, contents.data(), contents.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return packed.substr(0, size);
}

}  // namespace

std::string IdxImages(int64_t count) {
  const Tensor images = ToyDataset(count, {1, 12, 12}, 10).images;
  return IdxHeader({count, 12, 12}).append(static_cast<const char*>(images.data()), images.size());
}

std::string IdxLabels(int64_t count) {
  std::string bytes = IdxHeader({count});
  for (int64_t i = 0; i < count; ++i) bytes += static_cast<char>(i % 10);
  return bytes;
}

FileSet MnistFiles() {
  return {{"train-images-idx3-ubyte", IdxImages(40)},
          {"train-labels-idx1-ubyte", IdxLabels(40)},
          {"t10k-images-idx3-ubyte", IdxImages(20)},
          {"t10k-labels-idx1-ubyte", IdxLabels(20)}};
}

FileSet CifarFiles() {
  FileSet files;
  for (int batch = 0; batch <= 5; ++batch) {
    std::string& bytes = files[batch == 0 ? "test_batch.bin" : Cat("data_batch_", batch, ".bin")];
    for (int i = 0; i < 4; ++i) {
      bytes += static_cast<char>(batch + i);
      for (int channel = 0; channel < 3; ++channel)
        bytes.append(1024, static_cast<char>(10 * batch + channel));
    }
  }
  return files;
}

std::string Gzip(const std::string& bytes) {
  return Pack({{"data", bytes}}, "", ARCHIVE_FORMAT_RAW);
}

std::string TarGz(const FileSet& files, const std::string& prefix) {
  return Pack(files, prefix, ARCHIVE_FORMAT_TAR_USTAR);
}

void WriteAll(const TempFolder& folder, const FileSet& files, const std::string& prefix) {
  for (const auto& [name, contents] : files) folder.Write(prefix + name, contents);
}

}  // namespace tinyrt::test
