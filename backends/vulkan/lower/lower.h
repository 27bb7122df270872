// Turns a subgraph into a schedule, by one rule for each op.
#ifndef TINYRT_BACKENDS_VULKAN_LOWER_LOWER_H_
#define TINYRT_BACKENDS_VULKAN_LOWER_LOWER_H_

#include <string>
#include <string_view>
#include <vector>

#include "backends/vulkan/lower/lowering.h"

namespace tinyrt::vulkan {

struct Rule {
  std::string_view op;
  void (*lower)(Lowering&, const Node&);
  // Optional: why the rule cannot take this node, or an empty string.
  std::string (*why_not)(const Node&) = nullptr;
};
using Rules = std::vector<Rule>;

Rules ElementwiseRules();
Rules LayerRules();
Rules NormalisationRules();
Rules PoolRules();
Rules TrainingRules();

// Empty if the node can run on this device.
std::string WhyNot(const Gpu& gpu, const Node& node);

Schedule Lower(Gpu& gpu, const plugin::Subgraph& graph, const tinyrt_compiler& compiler);

}  // namespace tinyrt::vulkan

#endif  // TINYRT_BACKENDS_VULKAN_LOWER_LOWER_H_
