#include "tools/console.h"

#include <utf8proc.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"
#include "tools/system.h"

namespace tinyrt::tools {
namespace {

std::atomic<size_t> bar_length = 0;
int own_rank = 0;

bool OnTerminal() {
  static const bool kAnswer = TerminalWidth().has_value();
  return kAnswer;
}

// With spaces, which every console understands. `next` is the length of the bar that will follow.
std::string Wipe(size_t next = 0) {
  const size_t length = bar_length.exchange(next);
  return length == 0 ? "" : Cat("\r", std::string(length, ' '), "\r");
}

// Also the characters that break a line, or that reverse the text after them.
bool IsControl(utf8proc_int32_t c) {
  return utf8proc_category(c) == UTF8PROC_CATEGORY_CC || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    utf8proc_int32_t c = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &c);
    const std::string_view bytes = text.substr(0, size < 0 ? 1 : static_cast<size_t>(size));
    if (size < 0) {
      safe += "\uFFFD";
    } else if (c != '\n' && IsControl(c)) {
      absl::StrAppendFormat(&safe, "\\u%04x", c);
    } else {
      safe += bytes;
    }
    text.remove_prefix(bytes.size());
  }
  return safe;
}

std::string OneLine(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\n", "\\n"}});
}

void SetRank(int rank) { own_rank = rank; }
int Rank() { return own_rank; }

void Say(std::string_view message) {
  if (own_rank != 0) return;
  Write(Stream::kError, Cat(Wipe(), Printable(message), "\n"));
}

std::string FormatDuration(double seconds) {
  const auto whole = static_cast<int64_t>(std::lround(seconds));
  if (whole < 60) return absl::StrFormat("%ds", whole);
  if (whole < 3600) return absl::StrFormat("%dm%02ds", whole / 60, whole % 60);
  return absl::StrFormat("%dh%02dm", whole / 3600, whole / 60 % 60);
}

ProgressLine::~ProgressLine() { Write(Stream::kError, Wipe()); }

bool ProgressLine::Due() const {
  const std::chrono::milliseconds interval(OnTerminal() ? 100 : 10'000);
  return own_rank == 0 && std::chrono::steady_clock::now() - shown_ >= interval;
}

void ProgressLine::Show(const std::string& title, double share, const std::string& details) {
  shown_ = std::chrono::steady_clock::now();
  share = std::clamp(share, 0.0, 1.0);
  const std::string tail = absl::StrFormat(" %3d%%  %s", static_cast<int>(100 * share), details);
  if (!OnTerminal()) {
    Say(title + tail);
    return;
  }
  // A line that wraps could not be drawn over, so the bar gives way first, and then the end.
  const size_t room = TerminalWidth().value_or(80) - 1;
  const size_t width = std::min<size_t>(24, room - std::min(room, title.size() + tail.size() + 3));
  const auto filled = static_cast<size_t>(share * static_cast<double>(width));
  const std::string bar =
      width < 5 ? "" : Cat(" [", std::string(filled, '='), std::string(width - filled, ' '), "]");
  const std::string line = Printable(title + bar + tail).substr(0, room);
  Write(Stream::kError, Wipe(line.size()) + line);
}

}  // namespace tinyrt::tools
