#include "runtime/launch.h"

#include <array>
#include <map>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/platform.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

// SLURM_NTASKS is not among them: a batch script has it too, and runs once.
constexpr std::array kSizes = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE",
                               "SLURM_STEP_NUM_TASKS"};
constexpr std::array kRanks = {"PMI_RANK", "PMIX_RANK"};

using Variables = std::map<std::string, int>;

// Nothing unless the variable holds a number.
std::optional<int> Number(const char* name) {
  int number = 0;
  return absl::SimpleAtoi(GetEnv(name).value_or(""), &number) ? std::optional(number)
                                                              : std::nullopt;
}

// Whether this is a command that was typed into the shell of `srun --pty`. That shell is the one
// task with a terminal, and the other tasks of its step will not run the command. The tasks of an
// srun that was typed there inherit SLURM_PTY_PORT, but get no terminal.
bool InSlurmShell(const fs::path& root) {
  if (!GetEnv("SLURM_PTY_PORT") || Number("SLURM_PROCID") > 0) return false;
  const int task = Number("SLURM_TASK_PID").value_or(0);
  std::error_code unknown;
  const fs::path input = fs::read_symlink(root / Cat("proc/", task, "/fd/0"), unknown);
  return task != ProcessId() && (unknown || input.parent_path() == "/dev/pts");
}

// The "NAME=value" entries with which the parent process was started. None if they are hidden.
std::set<std::string> ParentsEnvironment(const fs::path& root) {
  const std::vector<std::string> status =
      absl::StrSplit(ReadSetting(root / "proc/self/status"), absl::ByAnyChar("\t\n"));
  const auto key = absl::c_find(status, "PPid:");
  if (status.end() - key < 2) return {};
  return absl::StrSplit(ReadSetting(root / "proc" / key[1] / "environ"), '\0');
}

// If the parent gave this process a size that it does not have itself, it is the launcher, and the
// variables that it only passed on are from an outer job.
void DropInherited(Variables& variables, const fs::path& root) {
  const std::set<std::string> parents = ParentsEnvironment(root);
  Variables fresh = variables;
  std::erase_if(fresh, [&](const auto& entry) {
    return parents.contains(Cat(entry.first, "=", entry.second));
  });
  if (absl::c_any_of(kSizes, [&](const char* name) { return fresh.contains(name); }))
    variables = fresh;
}

}  // namespace

bool Launch::Agrees(int ranks) const {
  return sizes.empty() ? ranks > 1 || first : sizes.contains(ranks);
}

std::optional<Launch> FindLaunch(const fs::path& root) {
  Variables variables;
  const auto read = [&](const char* name) {
    if (const std::optional<int> number = Number(name)) variables[name] = *number;
  };
  absl::c_for_each(kSizes, read);
  absl::c_for_each(kRanks, read);
  if (variables.empty()) return std::nullopt;
  DropInherited(variables, root);
  if (InSlurmShell(root)) {
    variables.erase("SLURM_STEP_NUM_TASKS");
    if (Number("PMIX_RANK") == 0) variables.erase("PMIX_RANK");
    // MPICH's mpiexec sets PMI_SIZE as Slurm does, and this variable beside it.
    if (!GetEnv("MPI_LOCALNRANKS")) variables.erase("PMI_SIZE");
  }

  Launch launch = {absl::StrJoin(variables, ", ", absl::PairFormatter("=")), {}};
  bool sized = false;
  for (const auto& [name, number] : variables) {
    const bool size = absl::c_linear_search(kSizes, name);
    if (size && number > 1) launch.sizes.insert(number);
    if (!size && number > 0) launch.first = false;
    sized = sized || size;
  }
  // A launcher that speaks only PMIx states no size, so even its first rank has to ask MPI.
  const bool unsized = !sized && variables.contains("PMIX_RANK");
  if (launch.sizes.empty() && launch.first && !unsized) return std::nullopt;
  return launch;
}

}  // namespace tinyrt
