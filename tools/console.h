// Standard error: messages, and progress that suits a terminal or a log.
#ifndef TINYRT_TOOLS_CONSOLE_H_
#define TINYRT_TOOLS_CONSOLE_H_

#include <chrono>
#include <string>
#include <string_view>

namespace tinyrt::tools {

// Names from files must not steer the terminal. This writes control characters other than newlines
// as JSON does, such as \u001b, and replaces bytes that are not UTF-8.
std::string Printable(std::string_view text);
// The same, and newlines too, so that a name cannot pass for a line of ours.
std::string OneLine(std::string_view text);

// Of several ranks, only the first is heard.
void SetRank(int rank);
int Rank();

// Writes a line, over the progress bar if one is showing.
void Say(std::string_view message);

// "42s", "3m05s", "2h10m"
std::string FormatDuration(double seconds);

// On a terminal, one line with a bar that is redrawn. In a log, a plain line now and then.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  // Whether enough time has passed to show it again.
  bool Due() const;
  void Show(const std::string& title, double share, const std::string& details);

 private:
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

}  // namespace tinyrt::tools

#endif  // TINYRT_TOOLS_CONSOLE_H_
