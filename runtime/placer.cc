#include "runtime/placer.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"

namespace tinyrt {
namespace {

void FindEdges(const Graph& graph, std::vector<Partition>& partitions) {
  std::set<ValueId> crossing(graph.outputs().begin(), graph.outputs().end());
  for (Partition& partition : partitions) {
    std::set<ValueId> seen;
    for (const PlacedNode& placed : partition.nodes) {
      for (const ValueId id : placed.node->inputs) {
        if (seen.insert(id).second) partition.inputs.push_back(id);
      }
      seen.insert(placed.node->outputs.begin(), placed.node->outputs.end());
    }
    crossing.insert(partition.inputs.begin(), partition.inputs.end());
  }
  for (Partition& partition : partitions) {
    for (const PlacedNode& placed : partition.nodes) {
      for (const ValueId id : placed.node->outputs) {
        if (crossing.contains(id) || graph.value(id).storage) partition.outputs.push_back(id);
      }
    }
  }
}

std::string Line(const std::string& name, std::string_view op, const Device& device) {
  return Cat(name, ": (", op, "): ", device.info().name);
}

void LogNodes(const Partition& partition, std::vector<std::string>& lines) {
  std::map<size_t, std::string> hosts;
  for (const PlacedNode& placed : partition.nodes) {
    for (const size_t guest : placed.fused_with) hosts[guest] = placed.node->name;
  }
  for (size_t i = 0; i < partition.nodes.size(); ++i) {
    const PlacedNode& placed = partition.nodes[i];
    std::string line = Line(placed.node->name, placed.node->op->name, *partition.device);
    if (!placed.refusal.empty()) line += Cat("  [", placed.refusal, "]");
    if (!placed.fused_with.empty()) {
      const auto name = [&](std::string* out, size_t guest) {
        *out += partition.nodes[guest].node->name;
      };
      line += Cat("  [fused with ", absl::StrJoin(placed.fused_with, ", ", name), "]");
    } else if (hosts.contains(i)) {
      line += Cat("  [fused into ", hosts[i], "]");
    }
    lines.push_back(std::move(line));
  }
}

}  // namespace

absl::StatusOr<std::vector<Partition>> Place(const Graph& graph, const AbiGraph& abi,
                                             std::span<const Device* const> devices) {
  std::vector<Partition> partitions;
  for (const Node* node : graph.LiveNodes()) {
    const Device* chosen = nullptr;
    std::vector<std::string> refusals;
    for (const Device* device : devices) {
      const absl::Status answer = device->Supports(abi.node(node));
      if (answer.ok()) {
        chosen = device;
        break;
      }
      refusals.push_back(Cat(device->info().name, " declined: ", MessageOf(answer)));
    }
    const std::string refusal = absl::StrJoin(refusals, "; ");
    if (chosen == nullptr) return Unsupported(node->Title(), ": ", refusal);
    if (partitions.empty() || partitions.back().device != chosen) partitions.push_back({chosen});
    partitions.back().nodes.push_back({node, refusal});
  }
  FindEdges(graph, partitions);
  return partitions;
}

std::vector<std::string> PlacementLog(const Graph& graph, std::span<const Partition> partitions) {
  std::vector<std::string> lines;
  std::set<ValueId> listed;
  for (const Partition& partition : partitions) {
    for (const ValueId id : partition.inputs) {
      const GraphValue& value = graph.value(id);
      const bool constant = value.kind == GraphValue::Kind::kConstant;
      if ((constant || value.kind == GraphValue::Kind::kInput) && listed.insert(id).second) {
        lines.push_back(Line(value.name, constant ? "Const" : "Input", *partition.device));
      }
    }
    LogNodes(partition, lines);
  }
  return lines;
}

}  // namespace tinyrt
