#include "data/examples.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "data/pictures/picture.h"

namespace tinyrt::data {
namespace {

// The number of examples, sampled across the set, from which its range and layout are inferred.
constexpr int64_t kLooks = 500;

struct Layout {
  // Maps an index into [channels, height, width] to the index of that value in the stored row.
  size_t Source(size_t index) const {
    const auto area = static_cast<size_t>(picture[1] * picture[2]);
    return channels_last ? index % area * static_cast<size_t>(picture[0]) + index / area : index;
  }

  // The sum of the differences between neighbouring pixels. A wrong layout gives a larger sum.
  double Roughness(const std::vector<double>& row) const {
    const auto width = static_cast<size_t>(picture[2]);
    double sum = 0;
    for (size_t i = width; i < row.size(); ++i)
      sum += std::abs(row[Source(i)] - row[Source(i - 1)]) +
             std::abs(row[Source(i)] - row[Source(i - width)]);
    return sum;
  }

  Shape picture;
  bool channels_last = false;
};

std::optional<Shape> Unflatten(int64_t count, const LoadOptions& options) {
  const Shape& asked = options.picture_shape;
  for (const int64_t channels : {1, 3}) {
    if (asked[1] > 0 && channels * asked[1] * asked[2] == count)
      return Shape{channels, asked[1], asked[2]};
  }
  for (const int64_t channels : {1, 3}) {
    const int64_t side =
        std::llround(std::sqrt(static_cast<double>(count) / static_cast<double>(channels)));
    if (side > 1 && channels * side * side == count) return Shape{channels, side, side};
  }
  return std::nullopt;
}

absl::StatusOr<Layout> LayoutOf(const Shape& shape, const LoadOptions& options) {
  if (shape.size() == 2) return Layout{{1, shape[0], shape[1]}};
  if (shape.size() == 3) {
    return shape[2] < shape[0] ? Layout{{shape[2], shape[0], shape[1]}, true} : Layout{shape};
  }
  if (shape.size() != 1)
    return BadFile("each example has the shape ", shape, ", which is no picture's");
  if (const std::optional<Shape> picture = Unflatten(shape[0], options)) return Layout{*picture};
  return BadFile("each example has ", shape[0],
                 " values, which make no square picture; give its size, as "
                 "with --image-size WIDTHxHEIGHT");
}

// A summary of some of an array's values.
struct Statistics {
  void Add(double value) {
    least = std::min(least, value);
    most = std::max(most, value);
    ++count;
    negative += value < -0.001 ? 1 : 0;
    sum += value;
    squares += value * value;
    fractions = fractions || value != std::floor(value);
  }
  double deviation() const { return std::sqrt(squares / count - std::pow(sum / count, 2)); }

  // Whether the values seem standardised: at least 1% are negative, or they are fractional and peak
  // between 1 and 32. Pixels on the scale of 0 to 255 go much higher, even if fractional. A stray
  // -1 among them is an error, and not a sign of standardisation.
  bool LookStandardised() const {
    return 100 * negative >= count || (fractions && most > 1.001 && most < 32);
  }

  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double count = 0;
  double negative = 0;
  double sum = 0;
  double squares = 0;
  bool fractions = false;
};

// The statistics of each channel over all rows. With `channels` = 1, the channels are pooled.
absl::StatusOr<std::vector<Statistics>> Measure(const Rows& rows, const Layout& layout,
                                                size_t channels) {
  std::vector<Statistics> statistics(channels);
  for (int64_t example = 0; example < rows.count; ++example) {
    ASSIGN_OR_RETURN(const std::vector<double> row, rows.read(example));
    for (size_t i = 0; i < row.size(); ++i)
      statistics[i * channels / row.size()].Add(row[layout.Source(i)]);
  }
  return statistics;
}

// Undoes standardisation by mapping each channel's minimum to black and its maximum to white.
absl::Status SettleStandardised(const Rows& rows, const Layout& layout, Reading& reading) {
  ASSIGN_OR_RETURN(const std::vector<Statistics> channels,
                   Measure(rows, layout, static_cast<size_t>(layout.picture[0])));
  std::vector<std::string> spans;
  for (const Statistics& channel : channels) {
    spans.push_back(
        Cat(static_cast<float>(channel.least), " to ", static_cast<float>(channel.most)));
    // If each pixel position was standardised separately, a few outliers would take up most of the
    // 256 levels.
    if (channel.most - channel.least > 32 * channel.deviation()) {
      return BadFile(rows.origin, ": its values go from ", spans.back(),
                     ", so they look standardised, and too unevenly for bytes to hold them; save "
                     "them as 0 to 255 or 0 to 1");
    }
    reading.standardised.push_back(
        {channel.least, channel.most > channel.least ? channel.most : channel.least + 1});
  }
  reading.notes.push_back(Cat(rows.origin, ": its values look standardised, so ", ListSome(spans),
                              " is taken as black to white"));
  return absl::OkStatus();
}

// 8-bit pixels are often stored in 16 bits, so white is 65535 only if some value exceeds 255.
absl::Status SettleSixteenBits(const Rows& rows, const Layout& layout, Reading& reading) {
  ASSIGN_OR_RETURN(const std::vector<Statistics> all, Measure(rows, layout, 1));
  const double most = all[0].most;
  reading.sixteen_bits = {0, most > 255 ? 65535.0 : most == 1 ? 1.0 : 255.0};
  if (most > 255 && most <= 257 * kNearlyBlack)
    reading.notes.push_back(Cat(rows.origin, ": ", kFewOfSixteenBits));
  return absl::OkStatus();
}

// The values of black and white: one range per channel, or one for all channels. `sample` holds the
// statistics of the sampled rows.
absl::StatusOr<std::vector<Range>> RangesOf(const Rows& rows, const Layout& layout,
                                            const Statistics& sample, Reading& reading) {
  if (sample.LookStandardised()) {
    if (reading.standardised.empty()) RETURN_IF_ERROR(SettleStandardised(rows, layout, reading));
    return reading.standardised;
  }
  Range range = {0, sample.most > 0 && sample.most <= 1.001 ? 1.0 : 255.0};
  if (rows.sixteen_bits) {
    if (!reading.sixteen_bits) RETURN_IF_ERROR(SettleSixteenBits(rows, layout, reading));
    range = *reading.sixteen_bits;
  }
  if (range.white != 255)
    reading.notes.push_back(Cat(rows.origin, ": its pixels go from 0 to ", range.white));
  return std::vector{range};
}

}  // namespace

void TurnEmnistUpright(const File& file, Store& store, Reading& reading) {
  const Shape& shape = store.picture;
  if (!HasWord(file.name(), {"emnist"}) || shape[0] != 1 || shape[1] != shape[2]) return;
  store.Transpose();
  reading.notes.push_back(
      Cat(file.path, ": EMNIST stores its pictures transposed, so they are turned upright"));
}

bool MakesAPicture(int64_t count, const LoadOptions& options) {
  return Unflatten(count, options).has_value();
}

absl::StatusOr<Store> StoreRows(const Rows& rows, Reading& reading) {
  if (rows.count == 0) return BadFile(rows.origin, ": it holds no examples");
  ASSIGN_OR_RETURN(Layout layout, About(rows.origin, LayoutOf(rows.shape, reading.options)));
  const bool undecided = rows.shape.size() == 1 && layout.picture[0] > 1;
  const Layout other = {layout.picture, true};
  Statistics sample;
  double rougher = 0;
  const int64_t looks = std::min(kLooks, rows.count);
  for (int64_t look = 0; look < looks; ++look) {
    ASSIGN_OR_RETURN(const std::vector<double> row, rows.read(look * rows.count / looks));
    for (const double value : row) sample.Add(value);
    if (undecided) rougher += layout.Roughness(row) - other.Roughness(row);
  }
  if (undecided) {
    layout.channels_last = rougher > 0;
    reading.notes.push_back(
        Cat(rows.origin, ": its rows look like colour pictures, ",
            layout.channels_last ? "pixel by pixel" : "one channel after another"));
  }
  ASSIGN_OR_RETURN(const std::vector<Range> ranges, RangesOf(rows, layout, sample, reading));
  // The range of standardised values was measured on one split, and the other split may exceed it
  // slightly.
  const double slack = sample.LookStandardised() ? 64 : 0.5;
  const auto fetch = [=](int64_t example, uint8_t* target) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<double> row, rows.read(example));
    size_t i = 0;
    for (const auto& [black, white] : ranges) {
      const double scale = 255 / (white - black);
      for (const size_t end = i + row.size() / ranges.size(); i < end; ++i) {
        const double value = row[layout.Source(i)];
        const double level = (value - black) * scale;
        if (!(level > -slack && level < 255 + slack)) {
          return BadFile(rows.origin, ": ", rows.place(example), " has the value ", value,
                         ", where pixels go from ", black, " to ", white,
                         "; save them as 0 to 255 or 0 to 1");
        }
        target[i] = static_cast<uint8_t>(std::lrint(std::clamp(level, 0.0, 255.0)));
      }
    }
    return absl::OkStatus();
  };
  Store store = {layout.picture, rows.count, fetch};
  const auto failures =
      store.Fill(rows.in_memory ? UINT64_MAX : reading.options.memory_bytes, reading.options);
  if (!failures.empty()) return failures.begin()->second;
  return store;
}

}  // namespace tinyrt::data
