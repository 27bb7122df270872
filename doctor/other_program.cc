#include "doctor/other_program.h"

#include <array>
#include <cstdlib>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/platform.h"
#include "doctor/advice.h"
#include "doctor/candidates.h"
#include "doctor/locations.h"
#include "doctor/system.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxEntries = 500'000;

// "cudart" for "libcudart.so.12" and for "cudart64_12.dll". Empty if it is not NVIDIA's.
std::string FamilyOf(const std::string& file_name) {
  std::string name = absl::AsciiStrToLower(file_name);
  if (name.starts_with("lib")) name.erase(0, 3);
  name = name.substr(0, std::min(name.find('.'), name.find("64_")));
  constexpr std::array kFamilies = {
      "cuda",   "nvcuda",   "cudart",   "cublas",     "cublaslt", "cufft",   "cufile",    "cupti",
      "curand", "cusolver", "cusparse", "cusparselt", "nccl",     "nvinfer", "nvjitlink", "nvrtc"};
  return name.starts_with("cudnn") || absl::c_linear_search(kFamilies, name) ? name : "";
}

bool IsRedistributable(const std::string& name) {
  return absl::c_any_of(std::array{"msvcp1", "vcruntime1", "zlibwapi"},
                        [&](const char* start) { return absl::StartsWithIgnoreCase(name, start); });
}

struct Needer {
  fs::path path;
  Binary binary;
};

// TensorFlow builds the names of CUDA's libraries at run time, so its binaries do not list them.
// This derives the names from the versions in `text`, which is TensorFlow's build_info.py.
Binary FromTensorFlowInfo(const std::string& text) {
  const auto major = [&](const std::string& key) {
    const size_t at = text.find_first_of("0123456789", text.find(key));
    return at == std::string::npos ? 0 : std::atoi(&text[at]);
  };
  const int cuda = major("'cuda_version'");
  if (cuda == 0) return {};
  const char* minor = cuda == 11 ? ".0" : "";
  return {.needed = {"libcuda.so.1", Cat("libcudart.so.", cuda, minor), Cat("libcublas.so.", cuda),
                     Cat("libcudnn.so.", major("'cudnn_version'"))},
          .runpath =
              "$ORIGIN/../../../nvidia/cuda_runtime/lib:$ORIGIN/../../../nvidia/cublas/lib:"
              "$ORIGIN/../../../nvidia/cudnn/lib"};
}

absl::StatusOr<std::deque<Needer>> FindBinaries(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    ASSIGN_OR_RETURN(const Binary binary, ReadBinary(path));
    return std::deque<Needer>{{path, binary}};
  }
  std::deque<Needer> found;
  size_t entries = 0;
  for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                              error);
       !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (++entries > kMaxEntries)
      return Invalid("it has over ", kMaxEntries, " files; name one package's folder");
    const fs::path& file = entry->path();
    const std::string name = absl::AsciiStrToLower(file.filename().string());
    if (name == "build_info.py") found.push_back({file, FromTensorFlowInfo(ReadSetting(file))});
    if (absl::StrContains(name, ".so") || name.ends_with(".dll") || name.ends_with(".pyd")) {
      if (absl::StatusOr<Binary> binary = ReadBinary(file); binary.ok())
        found.push_back({file, *binary});
    }
  }
  if (found.empty())
    return Fail(ErrorCode::kNotFound, "it holds no shared library for this kind of CPU");
  // The library that needs most of CUDA is likely the one that the program loads first.
  const auto rank = [](const Needer& needer) {
    return std::pair(
        -absl::c_count_if(needer.binary.needed,
                          [](const std::string& name) { return !FamilyOf(name).empty(); }),
        needer.path);
  };
  absl::c_sort(found, [&](const Needer& a, const Needer& b) { return rank(a) < rank(b); });
  return found;
}

class Inspection {
 public:
  explicit Inspection(std::deque<Needer> needers) : needers_(std::move(needers)) {}

  Diagnosis Run() && {
    // The loader loads each library name once, so a library counts as missing only if none of the
    // binaries that need it can find it.
    std::map<std::string, Needer> lacking;
    for (; !needers_.empty(); needers_.pop_front()) {
      const Needer needer = needers_.front();
      std::vector<std::string> names = needer.binary.needed;
      names.insert(names.end(), needer.binary.delayed.begin(), needer.binary.delayed.end());
      for (const std::string& name : names) {
        const bool ours =
            !FamilyOf(name).empty() || (kWindows && IsRedistributable(name)) ||
            (!needer.binary.windows && !FamilyOf(needer.path.filename().string()).empty());
        if (!ours || found_.contains(name)) continue;
        if (const std::optional<Place> place = LoaderFinds(name, needer.binary, needer.path)) {
          Take(name, *place);
        } else {
          lacking.try_emplace(name, needer);
        }
      }
    }
    for (const auto& [name, needer] : lacking) {
      if (!found_.contains(name)) Fail(name, ExplainLack(name, needer));
    }
    CheckSameFolder("cublas", "cublaslt");
    CheckSameFolder("cudnn", "cudnn_");
    diagnosis_.gpu_usable = !diagnosis_.checks.empty() && diagnosis_.findings.empty();
    return std::move(diagnosis_);
  }

 private:
  void Fail(const std::string& name, const Finding& finding) {
    diagnosis_.checks.push_back({name, Check::State::kFailed, finding.message});
    diagnosis_.findings.push_back(finding);
  }

  void Take(const std::string& name, const Place& place) {
    found_[name] = place;
    if (FamilyOf(name).empty()) return;
    absl::StatusOr<Binary> binary = ReadBinary(place.path);
    const std::string file = Cat(place.path.string(), " (by ", place.origin, ")");
    const auto fail = [&](const char* code, const std::string& message) {
      Fail(name, FixedByDropping(Found(code, message, "reinstall " + name), place.path));
    };
    if (!binary.ok())
      return fail("library_unloadable",
                  Cat("cannot load ", file, ": ", MessageOf(binary.status())));
    if (RealPath(place.path).parent_path().filename() == "stubs")
      return fail("driver_stub", file + " is the toolkit's stub");
    if (!binary->soname.empty() && !absl::EqualsIgnoreCase(binary->soname, name))
      return fail("library_version", Cat(file, " is really ", binary->soname));
    diagnosis_.checks.push_back({name, Check::State::kPassed, file});
    // cuDNN opens its parts by name at run time, so add them to its dependencies.
    if (absl::EqualsIgnoreCase(name, LibraryFile("cudnn", 9, binary->windows))) {
      for (const std::string& part : CudnnParts(binary->windows)) binary->needed.push_back(part);
    }
    needers_.push_back({place.path, *binary});
  }

  static Finding ExplainLack(const std::string& name, const Needer& needer) {
    const std::string family = FamilyOf(name);
    const std::string lack = Cat(needer.path.filename().string(), " needs ", name);
    if (family.empty()) return ExplainGap({name, needer.path.filename()});
    if (family == "cuda" || family == "nvcuda") {
      const System system = System::Read();
      if (!system.has_gpu()) return Found("no_gpu", lack + ", and this machine has no NVIDIA GPU");
      return Found("driver_missing", lack + ", NVIDIA's driver", system.InstallDriver());
    }
    std::vector<Place> folders = CudaFolders();
    for (const Place& own : OwnFolders(needer.binary, needer.path)) folders.push_back(own);
    folders.push_back({needer.path.parent_path(), ""});
    std::map<fs::path, std::string> others;
    for (const Place& folder : folders) {
      for (const fs::path& file : ListFolder(folder.path)) {
        if (FamilyOf(file.filename().string()) != family || file.extension() == ".a" ||
            file.extension() == ".so")
          continue;
        if (file.filename() == name && folder.origin == kNewerPath) {
          return Found("library_missing",
                       Cat(lack, ", which is in ", folder.path.string(),
                           "; that is on PATH in the registry, but not yet in this shell"),
                       "close this terminal, and any editor that started it, and open a new one");
        }
        if (file.filename() == name) {
          return FixedByPrepending(
              Found("library_missing", Cat(lack, ", which is in ", folder.path.string(),
                                           " but not on the loader's path")),
              folder.path);
        }
        if ((file.extension() == ".dll") == needer.binary.windows)
          others.try_emplace(RealPath(file), file.string());
      }
    }
    const std::string fix =
        Cat("install the release that has ", name, ", or a build of the program for what you have");
    if (others.empty()) return Found("library_missing", lack + ", which was not found", fix);
    const auto print = [](std::string* out, const auto& entry) { *out += entry.second; };
    return Found("library_version", Cat(lack, ", found only ", absl::StrJoin(others, ", ", print)),
                 fix);
  }

  // Reports a library whose parts would be loaded from another folder, and so from another install.
  void CheckSameFolder(const std::string& family, const std::string& part_prefix) {
    const auto folder = [](const Place& place) { return RealPath(place.path).parent_path(); };
    for (const auto& [name, main] : found_) {
      for (const auto& [part_name, part] : found_) {
        if (FamilyOf(name) != family || !FamilyOf(part_name).starts_with(part_prefix) ||
            VersionInName(name) != VersionInName(part_name) || folder(main) == folder(part)) {
          continue;
        }
        const Finding mixed =
            Found("library_mixed",
                  Cat(main.path.string(), " would get ", part.path.string(), " by ", part.origin),
                  "keep one install of " + name);
        Fail(part_name, FixedByDropping(mixed, part.path));
      }
    }
  }

  std::deque<Needer> needers_;
  std::map<std::string, Place> found_;
  Diagnosis diagnosis_;
};

}  // namespace

absl::StatusOr<Diagnosis> InspectProgram(const fs::path& path) {
  ASSIGN_OR_RETURN(std::deque<Needer> needers, About(path.string(), FindBinaries(RealPath(path))));
  return Inspection(std::move(needers)).Run();
}

}  // namespace tinyrt
