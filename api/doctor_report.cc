// Puts a diagnosis into words and JSON, for the command and for the C API.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "api/companions.h"
#include "common/text.h"
#include "nlohmann/json.hpp"
#include "tinyrt/diagnosis.h"

namespace tinyrt {
namespace {

using Json = nlohmann::ordered_json;

struct Report {  // NOLINT(bugprone-exception-escape): Json's destructor may allocate.
  Json json;
  std::string text;
};

const char* NameOf(Check::State state) {
  if (state == Check::State::kPassed) return "passed";
  return state == Check::State::kFailed ? "failed" : "skipped";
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

void AddFindings(const Diagnosis& diagnosis, const DoctorRequest& request, Report& report) {
  report.json["findings"] = Json::array();
  for (const Finding& finding : diagnosis.findings) {
    Json entry = {{"code", finding.code}, {"message", finding.message}, {"fix", finding.fix}};
    report.text += Cat("\n", finding.code, ": ", finding.message, ".\n");
    if (!finding.fix.empty()) report.text += Cat("  Fix: ", finding.fix, "\n");
    // Only the first finding, the root cause, has a fix that can be expected to work alone.
    if (request.fix_works && &finding == diagnosis.findings.data() && !finding.variable.empty()) {
      entry["fix_worked"] = request.fix_works(finding);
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

DoctorReport TINYRT_CXX_ABI::ReportDiagnosis(const DoctorRequest& request) {
  const bool other_program = !request.program.empty();
  Report report;
  if (!other_program) {
    const std::string build = Cat("tinyrt ", Version(), ", built by " TINYRT_COMPILER);
    const std::string cpu = Runtime({.device = "cpu"}).device().description;
    report = {{{"build", build}, {"cpu", cpu}}, Cat(build, "\nCPU: ", cpu, "\n\n")};
  }
  const Diagnosis diagnosis = other_program ? DiagnoseProgram(request.program) : Diagnose();
  report.json["gpu_usable"] = diagnosis.gpu_usable;
  AddChecks(diagnosis, report);
  if (request.verbose) {
    report.json["candidates"] = diagnosis.candidates;
    report.text += "\n";
    for (const std::string& candidate : diagnosis.candidates) report.text += candidate + "\n";
  }
  report.text += (report.text.empty() ? "" : "\n") + Verdict(diagnosis, other_program);
  AddFindings(diagnosis, request, report);
  return {diagnosis.gpu_usable, report.json.dump(-1, ' ', false, Json::error_handler_t::replace),
          report.text};
}

}  // namespace tinyrt
