#include "models/data/idx.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string>

#include "runtime/files.h"

namespace tinyrt::data {
namespace {

bool IsGzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

// Gives a file's bytes in order, inflating them if they are gzipped.
class Source {
 public:
  explicit Source(std::string_view bytes) : rest_(bytes), gzipped_(IsGzip(bytes)) {
    constexpr int kGzipWindow = MAX_WBITS + 16;
    if (gzipped_ && inflateInit2(&stream_, kGzipWindow) != Z_OK) throw std::bad_alloc();
  }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() {
    if (gzipped_) inflateEnd(&stream_);
  }

  // Deflate cannot shrink anything to less than 1/1032.
  uint64_t most_bytes_left() const { return gzipped_ ? (rest_.size() + 8) * 1032 : rest_.size(); }

  // Gives fewer than `count` only at the end.
  absl::StatusOr<size_t> Read(void* target, size_t count) {
    if (!gzipped_) {
      const size_t copied = rest_.copy(static_cast<char*>(target), count);
      rest_.remove_prefix(copied);
      return copied;
    }
    size_t done = 0;
    while (done < count && !ended_) {
      const auto offered = static_cast<uInt>(std::min<size_t>(rest_.size(), UINT_MAX));
      const auto room = static_cast<uInt>(std::min<size_t>(count - done, UINT_MAX));
      stream_.next_in = reinterpret_cast<const Bytef*>(rest_.data());
      stream_.avail_in = offered;
      stream_.next_out = static_cast<Bytef*>(target) + done;
      stream_.avail_out = room;
      const int result = inflate(&stream_, Z_NO_FLUSH);
      rest_.remove_prefix(offered - stream_.avail_in);
      done += room - stream_.avail_out;
      if (result == Z_BUF_ERROR) return BadFile("it is truncated: its gzip stream ends early");
      if (result != Z_OK && result != Z_STREAM_END) return BadFile("its gzip stream is damaged");
      // Parallel compressors write several streams, one after another.
      if (result == Z_STREAM_END) ended_ = !IsGzip(rest_) || inflateReset(&stream_) != Z_OK;
    }
    return done;
  }

 private:
  std::string_view rest_;
  bool gzipped_;
  bool ended_ = false;
  z_stream stream_ = {};
};

absl::Status ExplainStart(std::string_view bytes) {
  std::string start(256, '\0');
  start.resize(Source(bytes).Read(start.data(), start.size()).value_or(0));
  if (const std::string kind = RecogniseWrongFile(start); !kind.empty()) return BadFile(kind);
  if (IsGzip(start)) return BadFile("it is gzipped twice; run gunzip on it once");
  if (start.size() < 4) return BadFile("it is truncated, inside its header");
  return BadFile("it is not an IDX file of bytes, which starts with 00 00 08");
}

absl::StatusOr<Tensor> LoadArray(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxDataBytes));
  return About(path.string(), ParseIdx(bytes));
}

// Labels far beyond the others are mistakes, not classes.
absl::StatusOr<int64_t> CountClasses(std::span<const uint8_t> labels) {
  std::array<int64_t, 256> counts{};
  for (const uint8_t label : labels) ++counts[label];
  // A further class has to follow on from the others and have a fair share of the examples.
  size_t classes = 10;
  while (classes < counts.size() &&
         counts[classes] * 10 * static_cast<int64_t>(classes) > std::ssize(labels)) {
    ++classes;
  }
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] >= classes) {
      return BadFile("the label of example ", i, " is ", int{labels[i]},
                     ", which is out of range: the classes are 0 to ", classes - 1);
    }
  }
  return static_cast<int64_t>(classes);
}

}  // namespace

absl::StatusOr<Tensor> ParseIdx(std::string_view bytes) {
  Source source(bytes);
  std::array<uint8_t, 4> word{};
  ASSIGN_OR_RETURN(size_t got, source.Read(word.data(), word.size()));
  const uint8_t rank = word[3];
  if (got != word.size() || word[0] != 0 || word[1] != 0 || word[2] != 8 || rank == 0 || rank > 4) {
    return ExplainStart(bytes);
  }
  Shape shape;
  uint64_t size = 1;
  while (shape.size() < rank) {
    ASSIGN_OR_RETURN(got, source.Read(word.data(), word.size()));
    if (got != word.size()) return BadFile("it is truncated, inside its header");
    shape.push_back(int64_t{word[0]} << 24 | word[1] << 16 | word[2] << 8 | word[3]);
    size *= static_cast<uint64_t>(shape.back());
    if (size == 0) return BadFile("it holds no examples");
    if (size > kMaxDataBytes) {
      return BadFile("its header declares more than the limit of ", FormatBytes(kMaxDataBytes));
    }
  }
  const auto truncated = [&] {
    return BadFile("it is truncated: its header declares ", shape, ", which is ", size, " bytes");
  };
  if (size > source.most_bytes_left()) return truncated();
  Tensor array(DType::kUint8, shape);
  ASSIGN_OR_RETURN(got, source.Read(array.mutable_data(), size));
  if (got != size) return truncated();
  // Reading on also has zlib check the stream's checksum.
  ASSIGN_OR_RETURN(got, source.Read(word.data(), 1));
  if (got != 0) return BadFile("it holds more than the ", shape, " that its header declares");
  return array;
}

absl::StatusOr<Dataset> PairIdx(const Tensor& images, const std::string& images_name,
                                const Tensor& labels, const std::string& labels_name) {
  const Shape& shape = images.shape();
  if (shape.size() != 3) {
    return BadFile(images_name, ": expected images, of [examples, height, width], but found ",
                   shape,
                   shape.size() == 1 ? "; it holds labels, so the files may be swapped" : "");
  }
  if (labels.shape().size() != 1) {
    return BadFile(
        labels_name, ": expected labels, of [examples], but found ", labels.shape(),
        labels.shape().size() == 3 ? "; it holds images, so the files may be swapped" : "");
  }
  if (labels.shape()[0] != shape[0]) {
    return BadFile("the counts differ: ", images_name, " holds ", shape[0], " images, but ",
                   labels_name, " holds ", labels.shape()[0], " labels");
  }
  const std::span<const uint8_t> narrow = labels.values<uint8_t>();
  ASSIGN_OR_RETURN(const int64_t classes, About(labels_name, CountClasses(narrow)));
  Dataset data = {images.Reshaped({shape[0], 1, shape[1], shape[2]}),
                  Tensor::Of(std::vector<int64_t>(narrow.begin(), narrow.end()), {shape[0]})};
  for (int64_t c = 0; c < classes; ++c) data.class_names.push_back(Cat(c));
  return data;
}

absl::StatusOr<Dataset> LoadIdx(const std::filesystem::path& images,
                                const std::filesystem::path& labels) {
  ASSIGN_OR_RETURN(const Tensor pixels, LoadArray(images));
  ASSIGN_OR_RETURN(const Tensor classes, LoadArray(labels));
  return PairIdx(pixels, images.string(), classes, labels.string());
}

}  // namespace tinyrt::data
