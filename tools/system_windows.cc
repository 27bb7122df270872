#include <array>
#include <atomic>
#include <vector>

#include "common/win32.h"
#include "tools/system.h"

#ifdef __MINGW32__
// Windows shells do not expand wildcards such as *.png, so this asks MinGW's runtime to. With MSVC,
// wsetargv.obj does so.
extern "C" {
int _dowildcard = -1;
}
#endif

namespace tinyrt::tools {
namespace {

std::atomic<bool> interrupted = false;

// Windows calls this handler on a separate thread.
BOOL WINAPI OnInterrupt(DWORD event) {
  const bool again = interrupted.exchange(true);
  // When the window closes, Windows ends the process as soon as this handler returns, or after a
  // few seconds. Blocking here gives the run that time to save.
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
  return again ? FALSE : TRUE;
}

}  // namespace

bool Write(Stream stream, std::string_view text) {
  HANDLE handle = GetStdHandle(stream == Stream::kOut ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
  DWORD written = 0;
  // A console gets UTF-16, which works in any code page. A file or a pipe gets UTF-8.
  if (DWORD mode = 0; GetConsoleMode(handle, &mode) != 0) {
    const std::wstring wide = win32::Wide(text);
    return WriteConsoleW(handle, wide.data(), static_cast<DWORD>(wide.size()), &written, nullptr) !=
           0;
  }
  return ::WriteFile(handle, text.data(), static_cast<DWORD>(text.size()), &written, nullptr) !=
             0 &&
         written == text.size();
}

std::optional<size_t> TerminalWidth() {
  CONSOLE_SCREEN_BUFFER_INFO screen = {};
  if (GetConsoleScreenBufferInfo(GetStdHandle(STD_ERROR_HANDLE), &screen) == 0) return std::nullopt;
  return static_cast<size_t>(screen.srWindow.Right - screen.srWindow.Left + 1);
}

void CatchInterrupts() { SetConsoleCtrlHandler(OnInterrupt, TRUE); }

bool Interrupted() { return interrupted; }

std::string ListDevicesWith(const std::string& variable, const std::optional<std::string>& value) {
  SECURITY_ATTRIBUTES inherited = {sizeof(inherited), nullptr, TRUE};
  HANDLE read_end = nullptr;
  HANDLE write_end = nullptr;
  if (CreatePipe(&read_end, &write_end, &inherited, 0) == 0) return "";
  const win32::Handle reader(read_end);
  const std::wstring name = win32::Wide(variable);
  const bool was_set = GetEnvironmentVariableW(name.c_str(), nullptr, 0) != 0;
  const std::wstring before = win32::Fetch(
      [&](wchar_t* text, DWORD size) { return GetEnvironmentVariableW(name.c_str(), text, size); });
  SetEnvironmentVariableW(name.c_str(), value ? win32::Wide(*value).c_str() : nullptr);
  win32::Start(win32::PathOf(nullptr), L"tinyrt devices --json", DETACHED_PROCESS, write_end);
  SetEnvironmentVariableW(name.c_str(), was_set ? before.c_str() : nullptr);
  CloseHandle(write_end);
  std::string output;
  std::array<char, 4096> chunk{};
  for (DWORD count = 0;
       ReadFile(read_end, chunk.data(), DWORD{chunk.size()}, &count, nullptr) != 0;)
    output.append(chunk.data(), count);
  return output;
}

}  // namespace tinyrt::tools

int wmain(int argc, wchar_t** argv) {
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX);
  // Removes the working directory from the DLL search path, for libraries that load others by name.
  SetDllDirectoryW(L"");
  std::vector<std::string> words;
  for (int i = 0; i < argc; ++i) words.push_back(tinyrt::win32::Narrow(argv[i]));
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  return tinyrt::tools::Main(arguments);
}
