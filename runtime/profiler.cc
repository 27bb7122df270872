#include "runtime/profiler.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"

namespace tinyrt {
namespace {

// Names come from users' files, and need not be valid UTF-8.
std::string JsonString(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

size_t Profiler::Row(const std::string& node, const std::string& op, const std::string& device) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < rows_.size(); ++i) {
    if (rows_[i].node == node && rows_[i].op == op && rows_[i].device == device) return i;
  }
  rows_.push_back({node, op, device});
  return rows_.size() - 1;
}

double Profiler::Now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count();
}

void Profiler::Record(size_t row, int32_t lane, double start, double duration) {
  const std::lock_guard lock(mutex_);
  ++rows_[row].calls;
  rows_[row].seconds += duration;
  if (events_.size() < kMaxEvents) events_.push_back({row, lane, start, duration});
}

std::string Profiler::Table() const {
  const std::lock_guard lock(mutex_);
  std::vector<Totals> rows = rows_;
  std::erase_if(rows, [](const Totals& row) { return row.calls == 0; });
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Totals& a, const Totals& b) { return a.seconds > b.seconds; });
  double total = 0;
  int width = 4;
  for (const Totals& row : rows) {
    total += row.seconds;
    width = std::max(width, static_cast<int>(row.node.size()));
  }
  std::string text = absl::StrFormat("%-*s  %-20s %-14s %9s %11s %6s\n", width, "node", "op",
                                     "device", "calls", "thread-ms", "share");
  for (const Totals& row : rows) {
    absl::StrAppendFormat(&text, "%-*s  %-20s %-14s %9d %11.2f %5.1f%%\n", width, row.node, row.op,
                          row.device, row.calls, row.seconds * 1e3,
                          total > 0 ? 100 * row.seconds / total : 0);
  }
  return text;
}

std::string Profiler::ChromeTrace() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> labels;
  for (const Totals& row : rows_) {
    labels.push_back(absl::StrFormat(R"("name":%s,"cat":%s,"args":{"device":%s})",
                                     JsonString(row.node), JsonString(row.op),
                                     JsonString(row.device)));
  }
  std::string text = R"({"displayTimeUnit":"ms","traceEvents":[)";
  for (const Event& event : events_) {
    absl::StrAppendFormat(&text, R"(%s{%s,"ph":"X","pid":1,"tid":%d,"ts":%.3f,"dur":%.3f})",
                          &event == events_.data() ? "\n" : ",\n", labels[event.row], event.lane,
                          event.start * 1e6, event.duration * 1e6);
  }
  return text + "\n]}\n";
}

}  // namespace tinyrt
