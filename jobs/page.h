// The HTML page that --report writes. It is complete in itself, and has no script.
#ifndef TINYRT_TOOLS_PAGE_H_
#define TINYRT_TOOLS_PAGE_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tinyrt/data.h"
#include "tools/chart.h"

namespace tinyrt::tools {

struct Page {
  std::string title;
  std::vector<std::pair<std::string, std::string>> facts = {};
  Curve loss = {};  // Both over epochs.
  Curve accuracy = {};
  std::optional<Evaluation> evaluation = {};  // Of the test half.
  std::vector<std::pair<std::string, double>> seconds = {};
  std::string profile = {};  // The table of each op's time, if there is one.
};

// Those that have an example, or were guessed.
std::vector<size_t> ClassesInUse(const Evaluation& result);

std::string Render(const Page& page, const data::Loaded& data);

}  // namespace tinyrt::tools

#endif  // TINYRT_TOOLS_PAGE_H_
