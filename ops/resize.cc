// Resize. Every mode treats each axis alone, so it expands into a Take or a Resample per axis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "ops/family.h"
#include "ops/resample.h"

namespace tinyrt {
namespace {

// The attribute, which must be one of `choices`. The first is its default.
std::string Choice(const Emitter& e, const char* name, const std::vector<std::string>& choices) {
  const std::string& given = e.attributes().string(name);
  if (given.empty()) return choices[0];
  e.Require(absl::c_linear_search(choices, given), name, " must be one of ",
            absl::StrJoin(choices, ", "), ", not ", Quote(given));
  return given;
}

struct ResizedAxis {
  size_t index;
  double input;      // Positions.
  double output;     // Positions.
  double scale;      // Near output / input.
  double start = 0;  // Of the region that is cropped, as shares of the input.
  double end = 1;

  // The place in the input of position `at` of the output.
  double Source(const std::string& mode, int64_t at) const {
    const auto x = static_cast<double>(at);
    if (mode == "asymmetric") return x / scale;
    if (mode == "tf_half_pixel_for_nn") return (x + 0.5) / scale;
    if (mode == "align_corners") return output > 1 ? x * (input - 1) / (output - 1) : 0;
    if (mode == "tf_crop_and_resize") {
      return (input - 1) * (start + (end - start) * (output > 1 ? x / (output - 1) : 0.5));
    }
    if (mode == "pytorch_half_pixel" && output <= 1) return 0;
    const double offset = mode == "half_pixel_symmetric" ? (input - output / scale) / 2 : 0;
    return offset + (x + 0.5) / scale - 0.5;
  }
  bool Changes() const { return scale != 1 || start != 0 || end != 1; }
  int32_t Clamp(double position) const {
    return static_cast<int32_t>(std::clamp(position, 0.0, input - 1));
  }
};

// (x, roi, scales, sizes)
std::vector<ResizedAxis> ReadAxes(const Emitter& e, bool crops) {
  const Shape shape = e.shape(e.input(0));
  Ints listed = e.attributes().ints("axes");
  if (listed.empty()) {
    listed.resize(shape.size());
    std::iota(listed.begin(), listed.end(), 0);
  }
  const Floats region = crops ? e.FloatsOf(1) : Floats();
  const Floats scales = e.FloatsOf(2);
  const Ints sizes = e.IntsOf(3);
  e.Require(scales.empty() != sizes.empty() && scales.size() + sizes.size() == listed.size(),
            "it needs either scales or sizes, for ", listed.size(), " axes");
  e.Require(!crops || region.size() == 2 * listed.size(), "it needs a region to crop");
  e.Require(absl::c_all_of(region, [](float edge) { return std::isfinite(edge); }),
            "its region is not finite");

  std::vector<ResizedAxis> axes;
  for (const size_t index : e.Axes(listed, shape.size())) {
    const size_t i = axes.size();
    const auto input = static_cast<double>(shape[index]);
    // As in other runtimes, the product is rounded to a float first.
    const double output = sizes.empty() ? std::floor(static_cast<float>(input) * scales[i])
                                        : static_cast<double>(sizes[i]);
    const double scale = !sizes.empty() ? (input == output ? 1 : output / input) : scales[i];
    e.Require(scale > 0 && scale <= 0x1p26 && input <= 0x1p26, "cannot resize an axis from ", input,
              " to ", output);
    axes.push_back({index, input, output, scale, crops ? region[i] : 0,
                    crops ? region[listed.size() + i] : 1});
  }
  const std::string policy =
      Choice(e, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" && !sizes.empty()) {
    const auto [least, most] = absl::c_minmax_element(
        axes, [](const ResizedAxis& a, const ResizedAxis& b) { return a.scale < b.scale; });
    const double scale = policy == "not_larger" ? least->scale : most->scale;
    for (ResizedAxis& axis : axes)
      axis.output = std::floor((axis.scale = scale) * axis.input + 0.5);
  }
  return axes;
}

ValueId Nearest(Emitter& e, ValueId x, const ResizedAxis& axis, const std::string& mode) {
  const std::string rounding =
      Choice(e, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  return e.Take(x, axis.index, static_cast<int64_t>(axis.output), [&](int64_t i) {
    // At a float's precision, so that a scale of 1/3 lands on every third position.
    const double at = static_cast<float>(axis.Source(mode, i));
    if (rounding == "floor") return axis.Clamp(std::floor(at));
    if (rounding == "ceil") return axis.Clamp(std::ceil(at));
    return axis.Clamp(rounding == "round_prefer_ceil" ? std::floor(at + 0.5) : std::ceil(at - 0.5));
  });
}

// Keys' cubic convolution kernel.
double Cubic(double a, double distance) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

ValueId Interpolate(Emitter& e, ValueId x, const ResizedAxis& axis, const std::string& mode,
                    bool cubic) {
  const Attributes& attributes = e.attributes();
  const double squeeze = attributes.Flag("antialias") ? std::min(axis.scale, 1.0) : 1;
  const double reach = std::min(std::ceil((cubic ? 2 : 1) / squeeze), 0x1p27);
  const auto taps = static_cast<int64_t>(2 * reach);
  const double a = attributes.Float("cubic_coeff_a", -0.75F);
  const bool exclude = attributes.Flag("exclude_outside");
  // Plain linear interpolation reads the position at or before its place and the next one, even
  // with a weight of zero, so that a NaN reaches the same outputs as in ONNX Runtime and PyTorch.
  const bool two_taps = !cubic && squeeze == 1;
  const auto row = [&](int64_t i, int32_t* sources, float* weights) {
    double at = axis.Source(mode, i);
    if (two_taps) at = std::max(std::abs(at - std::round(at)) < 1e-9 ? std::round(at) : at, 0.0);
    double total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const double position = std::floor(at) - reach + 1 + static_cast<double>(tap);
      const double distance = std::abs(position - at) * squeeze;
      const double weight = cubic ? Cubic(a, distance) : std::max(0.0, 1 - distance);
      const bool outside = position != axis.Clamp(position);
      if (weight == 0 ? outside || !two_taps : outside && exclude) continue;
      sources[tap] = axis.Clamp(position);
      weights[tap] = static_cast<float>(weight);
      total += weight;
    }
    for (int64_t tap = 0; tap < taps; ++tap)
      weights[tap] = static_cast<float>(weights[tap] / total);
  };
  return EmitResample(e, x, axis.index, static_cast<int64_t>(axis.output), taps, row);
}

// The nearest integers that `dtype` has. A cubic overshoots at an edge, and must not wrap around.
ValueId RoundTo(Emitter& e, ValueId x, DType dtype) {
  const double count = std::ldexp(1, 8 * static_cast<int>(SizeOf(dtype)));
  const double least = dtype == DType::kUint8 ? 0 : -count / 2;
  // The last float below the end of the range. The cast drops its fraction.
  const float most = std::nextafter(static_cast<float>(least + count), 0.0F);
  return e.Cast(e.Emit("Clip", {e.Emit("Round", {x}), e.Scalar(least), e.Scalar(most)}), dtype);
}

ValueIds ExpandResize(Emitter& e) {
  const std::string method = Choice(e, "mode", {"nearest", "linear", "cubic"});
  const std::string mode =
      Choice(e, "coordinate_transformation_mode",
             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
              "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const bool crops = mode == "tf_crop_and_resize";
  std::vector<ResizedAxis> axes = ReadAxes(e, crops);
  const DType dtype = e.dtype(e.input(0));
  ValueId x = method == "nearest" ? e.input(0) : e.Cast(e.input(0), DType::kFloat32);
  // The last axis first: the later passes then move whole rows.
  absl::c_reverse(axes);
  // ONNX Runtime and PyTorch interpolate along both sides of an image even if one keeps its size.
  // That changes no finite number, but an infinity with a weight of zero gives NaN.
  const bool bilinear =
      method == "linear" && e.rank(x) == 4 && !e.attributes().Flag("antialias") &&
      absl::c_any_of(axes, [](const ResizedAxis& axis) { return axis.Changes(); }) &&
      absl::c_none_of(axes,
                      [](const ResizedAxis& axis) { return axis.index < 2 && axis.Changes(); });
  for (const ResizedAxis& axis : axes) {
    if (!axis.Changes() && !(bilinear && axis.index >= 2 && axis.input > 1)) continue;
    x = method == "nearest" ? Nearest(e, x, axis, mode)
                            : Interpolate(e, x, axis, mode, method == "cubic");
  }
  for (const ResizedAxis& axis : crops ? axes : std::vector<ResizedAxis>()) {
    const auto inside = [&](int64_t i) {
      return axis.Source(mode, i) >= 0 && axis.Source(mode, i) <= axis.input - 1 ? i : -1;
    };
    x = e.Take(x, axis.index, static_cast<int64_t>(axis.output), inside,
               e.Scalar(e.attributes().Float("extrapolation_value", 0), e.dtype(x)));
  }
  return {method == "nearest" || IsFloat(dtype) ? e.Cast(x, dtype) : RoundTo(e, x, dtype)};
}

}  // namespace

std::vector<Op> ResizeOps() {
  return {ResampleOp(), Composite("Resize", "a|FFI",
                                  {{"antialias", Kind::kInt},
                                   {"axes", Kind::kInts},
                                   {"coordinate_transformation_mode", Kind::kString},
                                   {"cubic_coeff_a", Kind::kFloat},
                                   {"exclude_outside", Kind::kInt},
                                   {"extrapolation_value", Kind::kFloat},
                                   {"keep_aspect_ratio_policy", Kind::kString},
                                   {"mode", Kind::kString},
                                   {"nearest_mode", Kind::kString}},
                                  ExpandResize)};
}

}  // namespace tinyrt
