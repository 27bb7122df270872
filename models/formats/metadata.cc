#include "models/formats/metadata.h"

#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include "absl/algorithm/container.h"
#include "nlohmann/json.hpp"

namespace tinyrt {
namespace {

using Json = nlohmann::json;

constexpr const char* kMean = "tinyrt.mean";
constexpr const char* kDeviation = "tinyrt.deviation";
constexpr const char* kClassNames = "tinyrt.class_names";

template <typename T>
absl::Status ReadList(const Properties& properties, const char* key, std::vector<T>& list) {
  const auto found = properties.find(key);
  if (found == properties.end()) return absl::OkStatus();
  const Json json = Json::parse(found->second, nullptr, /*allow_exceptions=*/false);
  const auto fits = [](const Json& item) {
    if (std::is_same_v<T, std::string>) return item.is_string();
    return item.is_number() && std::abs(item.get<double>()) <= std::numeric_limits<float>::max();
  };
  if (!json.is_array() || !std::all_of(json.begin(), json.end(), fits)) {
    return BadFile("its property ", key, " is not a JSON list of the right kind");
  }
  list = json.get<std::vector<T>>();
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckMetadata(const Metadata& metadata) {
  const auto finite = [](float value) { return std::isfinite(value); };
  const auto positive = [](float value) { return std::isfinite(value) && value > 0; };
  if (metadata.mean.empty() || !absl::c_all_of(metadata.mean, finite) ||
      metadata.deviation.empty() || !absl::c_all_of(metadata.deviation, positive)) {
    return Invalid("the preprocessing needs finite means and positive deviations");
  }
  return absl::OkStatus();
}

Properties MetadataToProperties(const Metadata& metadata) {
  return {{kMean, Json(metadata.mean).dump()},
          {kDeviation, Json(metadata.deviation).dump()},
          {kClassNames,
           Json(metadata.class_names).dump(-1, ' ', false, Json::error_handler_t::replace)}};
}

absl::StatusOr<Metadata> MetadataFromProperties(const Properties& properties) {
  Metadata metadata;
  RETURN_IF_ERROR(ReadList(properties, kMean, metadata.mean));
  RETURN_IF_ERROR(ReadList(properties, kDeviation, metadata.deviation));
  RETURN_IF_ERROR(ReadList(properties, kClassNames, metadata.class_names));
  RETURN_IF_ERROR(CheckMetadata(metadata));
  return metadata;
}

}  // namespace tinyrt
