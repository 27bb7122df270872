// A curve over the epochs of a run, as SVG.
#ifndef TINYRT_TOOLS_CHART_H_
#define TINYRT_TOOLS_CHART_H_

#include <string>
#include <vector>

namespace tinyrt::tools {

struct CurvePoint {
  double epoch;
  double value;
};
using Curve = std::vector<CurvePoint>;

// `curve` is in order, and not empty. `unit` follows each value on the axis.
std::string DrawChart(const Curve& curve, const std::string& unit);

}  // namespace tinyrt::tools

#endif  // TINYRT_TOOLS_CHART_H_
