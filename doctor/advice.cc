#include "doctor/advice.h"

#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/platform.h"
#include "doctor/install.h"
#include "doctor/locations.h"
#include "doctor/system.h"

namespace tinyrt {
namespace {

constexpr const char* kLoaderPath = kWindows ? "PATH" : "LD_LIBRARY_PATH";
constexpr const char* kSeparator = kWindows ? ";" : ":";

}  // namespace

std::string ShellWord(const std::string& text) {
  // PowerShell treats typographic quotes as plain ones, so they are escaped too.
  if (kWindows)
    return Cat(
        "'", absl::StrReplaceAll(text, {{"'", "''"}, {"\u2018", "'\u2018"}, {"\u2019", "'\u2019"}}),
        "'");
  constexpr const char* kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./:=";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string::npos) return text;
  return Cat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

std::string LeastDriver(int cuda_major) {
  if (cuda_major == 12) return kWindows ? "528.33" : "525.60.13";
  return kWindows ? "580" : "580.65.06";
}

Finding ExplainGap(const Gap& gap) {
  const std::string name = absl::AsciiStrToLower(gap.name);
  const auto starts = [&](const char* start) { return name.starts_with(start); };
  std::string fix = Cat("install the package that provides ", gap.name);
  if (starts("libz.")) fix = "install zlib, as with sudo apt install zlib1g";
  if (starts("zlibwapi"))
    fix = Cat("put the 64-bit zlibwapi.dll of zlib into ", gap.needed_by.parent_path().string());
  if (starts("msvcp1") || starts("vcruntime1") || starts("concrt1") || starts("vcomp1"))
    fix =
        "install Microsoft's Visual C++ Redistributable for x64, from "
        "https://aka.ms/vs/17/release/vc_redist.x64.exe";
  return Found("dependency_missing",
               Cat(gap.needed_by.string(), " needs ", gap.name, ", which was not found",
                   gap.unfit.empty() ? "" : Cat("; ", gap.unfit)),
               fix);
}

std::string InstallLibraries(int cuda_major) {
  if (Exists(OwnFolder() / (kWindows ? "tinyrt.exe" : "../bin/tinyrt")))
    return "tinyrt install-cuda";
  // A program that embeds the library comes without the command.
  const LibrarySet set = LibrarySetFor(cuda_major);
  return Cat("pip install --no-deps --upgrade --target ", ShellWord(set.folder.string()), " ",
             absl::StrJoin(set.requirements, " "));
}

Finding FixedBy(Finding finding, const std::string& variable,
                const std::optional<std::string>& value) {
  finding.fix = value ? Cat("export ", variable, "=", ShellWord(*value)) : "unset " + variable;
  if (kWindows)
    finding.fix = Cat("in PowerShell, $env:", variable, " = ", value ? ShellWord(*value) : "$null");
  finding.variable = variable;
  finding.value = value;
  return finding;
}

Finding FixedByPrepending(Finding finding, const std::filesystem::path& folder) {
  const std::string rest = GetEnv(kLoaderPath).value_or("");
  finding = FixedBy(std::move(finding), kLoaderPath,
                    Cat(folder.string(), rest.empty() ? "" : kSeparator, rest));
  // Windows' PATH is too long to print, so the command refers to it by name.
  if (kWindows)
    finding.fix =
        Cat("in PowerShell, $env:PATH = ", ShellWord(folder.string() + ";"), " + $env:PATH");
  return finding;
}

Finding FixedByDropping(Finding finding, const std::filesystem::path& file) {
  // Windows searches System32 whatever PATH says, so removing it from PATH would not help.
  if (kWindows && RealPath(file.parent_path()) == RealPath(SystemFolders(SystemRoot())[0].path))
    return finding;
  const std::vector<std::filesystem::path> folders = GetEnvPaths(kLoaderPath);
  std::vector<std::string> kept;
  for (const std::filesystem::path& folder : folders) {
    std::error_code error;
    if (!std::filesystem::equivalent(folder, file.parent_path(), error))
      kept.push_back(folder.string());
  }
  if (kept.size() == folders.size()) return finding;
  finding.message += Cat("; ", kLoaderPath, " has ", file.parent_path().string());
  return FixedBy(std::move(finding), kLoaderPath,
                 kept.empty() ? std::nullopt : std::optional(absl::StrJoin(kept, kSeparator)));
}

}  // namespace tinyrt
