// What the command needs from the operating system. system_posix.cc and system_windows.cc implement
// it, and hold the program's entry point.
#ifndef TINYRT_TOOLS_SYSTEM_H_
#define TINYRT_TOOLS_SYSTEM_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tinyrt::tools {

// Defined in main.cc. The arguments, and all other text in this header, are UTF-8.
int Main(std::span<char*> arguments);

enum class Stream { kOut, kError };
bool Write(Stream stream, std::string_view text);

// The width of standard error's terminal, or nullopt if it is not a terminal that can redraw a
// line.
std::optional<size_t> TerminalWidth();

// After this call, the first Ctrl-C or termination request only makes Interrupted() true. A second
// one ends the process.
void CatchInterrupts();
bool Interrupted();

// Runs `tinyrt devices --json` in a child process and returns its output. The child has the
// environment variable `variable` set to `value`, or unset if `value` is nullopt.
std::string ListDevicesWith(const std::string& variable, const std::optional<std::string>& value);

}  // namespace tinyrt::tools

#endif  // TINYRT_TOOLS_SYSTEM_H_
