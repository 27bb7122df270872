// tinyrt doctor
#include <algorithm>

#include "absl/strings/str_format.h"
#include "common/text.h"
#include "tools/command.h"
#include "tools/system.h"

namespace tinyrt::tools {
namespace {

const char* NameOf(Check::State state) {
  if (state == Check::State::kPassed) return "passed";
  return state == Check::State::kFailed ? "failed" : "skipped";
}

// Runs `tinyrt devices` with the finding's variable changed, and says whether a GPU turned up.
bool FixWorks(const Finding& finding) {
  const Json listing = Json::parse(ListDevicesWith(finding.variable, finding.value), nullptr,
                                   /*allow_exceptions=*/false);
  if (!listing.contains("devices")) return false;
  return std::any_of(listing["devices"].begin(), listing["devices"].end(),
                     [](const Json& device) { return device["type"] == "GPU"; });
}

void AddChecks(const Diagnosis& diagnosis, Report& report) {
  int width = 0;
  for (const Check& check : diagnosis.checks)
    width = std::max(width, static_cast<int>(check.link.size()));
  report.json["checks"] = Json::array();
  for (const Check& check : diagnosis.checks) {
    report.json["checks"].push_back(
        {{"link", check.link}, {"state", NameOf(check.state)}, {"detail", check.detail}});
    absl::StrAppendFormat(&report.text, "%-7s  %-*s  %s\n", NameOf(check.state), width, check.link,
                          check.detail);
  }
}

void AddFindings(const Diagnosis& diagnosis, bool try_fixes, Report& report) {
  report.json["findings"] = Json::array();
  for (const Finding& finding : diagnosis.findings) {
    Json entry = {{"code", finding.code}, {"message", finding.message}, {"fix", finding.fix}};
    report.text += Cat("\n", finding.code, ": ", finding.message, ".\n");
    if (!finding.fix.empty()) report.text += Cat("  Fix: ", finding.fix, "\n");
    // Only the first finding, the root cause, has a fix that can be expected to work alone.
    if (try_fixes && &finding == diagnosis.findings.data() && !finding.variable.empty()) {
      entry["fix_worked"] = FixWorks(finding);
      report.text += entry["fix_worked"]
                         ? "  Tried in a child process: it worked.\n"
                         : "  Tried in a child process: that alone is not enough.\n";
    }
    report.json["findings"].push_back(entry);
  }
}

std::string Verdict(const Diagnosis& diagnosis, bool other_program) {
  if (other_program) {
    if (diagnosis.checks.empty())
      return "It names no CUDA library: likely it is a build for the CPU alone.\n";
    return diagnosis.gpu_usable ? "The loader would find every CUDA library that it names.\n"
                                : "It would not get the CUDA libraries that it needs.\n";
  }
  return diagnosis.gpu_usable ? "The GPU works.\n"
                              : "No GPU is usable, so tinyrt runs on the CPU.\n";
}

}  // namespace

Report RunDoctor(const DoctorFlags& flags) {
  const bool other_program = !flags.program.empty();
  Report report;
  if (!other_program) {
    TryGpuInChildProcess();
    const std::string build = Cat("tinyrt ", Version(), ", built by " TINYRT_COMPILER);
    const std::string cpu = Runtime({.device = "cpu"}).device().description;
    report = {{{"build", build}, {"cpu", cpu}}, Cat(build, "\nCPU: ", cpu, "\n\n")};
  }
  const Diagnosis diagnosis = other_program ? DiagnoseProgram(flags.program) : Diagnose();
  report.json["gpu_usable"] = diagnosis.gpu_usable;
  AddChecks(diagnosis, report);
  if (flags.verbose) {
    report.json["candidates"] = diagnosis.candidates;
    report.text += "\n";
    for (const std::string& candidate : diagnosis.candidates) report.text += candidate + "\n";
  }
  report.text += (report.text.empty() ? "" : "\n") + Verdict(diagnosis, other_program);
  AddFindings(diagnosis, !other_program, report);
  report.exit_code = diagnosis.gpu_usable ? jobs::kDone : jobs::kNoDevice;
  return report;
}

}  // namespace tinyrt::tools
