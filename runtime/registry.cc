#include "runtime/registry.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <set>
#include <system_error>

#include "absl/algorithm/container.h"
#include "base/files.h"
#include "base/platform.h"
#include "doctor/advice.h"
#include "doctor/loader.h"

namespace tinyrt {
namespace {

namespace fs = std::filesystem;

// Our copy of a table that may be older and shorter, or newer and longer, than we know.
absl::StatusOr<tinyrt_backend> ReadTable(const tinyrt_backend* table) {
  if (table == nullptr || table->size < offsetof(tinyrt_backend, name)) {
    return Invalid("it gave no backend table");
  }
  if (table->abi_major != TINYRT_ABI_MAJOR) {
    return Invalid("it was built for plugin ABI ", table->abi_major, ", and this tinyrt has ABI ",
                   TINYRT_ABI_MAJOR);
  }
  tinyrt_backend backend = {};
  std::memcpy(&backend, table, std::min(table->size, sizeof(backend)));
  if (backend.name == nullptr || backend.device_type == nullptr || backend.supports == nullptr ||
      backend.compile == nullptr || backend.run == nullptr || backend.release == nullptr) {
    return Invalid("its table lacks a name or one of supports, compile, run and release");
  }
  const bool has_memory = backend.allocate != nullptr;
  if ((backend.deallocate != nullptr) != has_memory || (backend.upload != nullptr) != has_memory ||
      (backend.download != nullptr) != has_memory) {
    return Invalid("its table has only some of allocate, deallocate, upload and download");
  }
  return backend;
}

absl::Status AddDevices(const tinyrt_backend& backend, Inventory& inventory) {
  tinyrt_message why = {};
  int32_t count = 1;
  if (backend.count_devices != nullptr) {
    RETURN_IF_ERROR(FromAbi(backend.count_devices(&count, &why), why));
  }
  if (count < 1) return Invalid("it found no device");
  for (int32_t index = 0; index < count; ++index) {
    const auto ordinal = absl::c_count_if(inventory.devices, [&](const DeviceEntry& other) {
      return other.info.type == backend.device_type;
    });
    inventory.devices.push_back(
        {backend, index,
         DeviceInfo{.name = Cat("/device:", backend.device_type, ":", ordinal),
                    .type = backend.device_type,
                    .backend = backend.name,
                    .description = {}}});
  }
  return absl::OkStatus();
}

// "npu" for "libtinyrt_npu.so". Empty for a file that is no plugin.
std::string PluginName(const fs::path& file) {
  const std::string stem = file.stem().string();
  for (const std::string_view prefix : {"tinyrt_", "libtinyrt_"}) {
    if (file.extension() == (kWindows ? ".dll" : ".so") && stem.starts_with(prefix))
      return stem.substr(prefix.size());
  }
  return "";
}

}  // namespace

std::vector<fs::path> PluginFolders() {
  std::vector<fs::path> folders = GetEnvPaths("TINYRT_PLUGIN_PATH");
  if (const fs::path own = OwnFolder(); !own.empty())
    folders.insert(folders.end(), {own / "tinyrt", own});
  return folders;
}

void AddBackend(const tinyrt_backend* table, const std::string& origin, Inventory& inventory) {
  const absl::StatusOr<tinyrt_backend> backend = ReadTable(table);
  if (!backend.ok()) {
    inventory.findings.push_back({"", "plugin_incompatible",
                                  MessageOf(About(origin, backend.status())),
                                  "rebuild the plugin against this tinyrt's <tinyrt/plugin.h>"});
  } else if (const absl::Status status = AddDevices(*backend, inventory); !status.ok()) {
    inventory.findings.push_back({backend->name, "device_error", MessageOf(status), ""});
  }
}

void AddPlugin(const fs::path& file, const std::string& backend, Inventory& inventory) {
  // The loader would map a truncated file, and then crash on it.
  const absl::Status header = ReadBinary(file).status();
  if (kWindows) PreloadDependencies(file, {});
  const absl::StatusOr<SharedLibrary> library = header.ok() ? SharedLibrary::Open(file) : header;
  if (!library.ok()) {
    if (const std::optional<Gap> gap = FindMissingDependency(file)) {
      inventory.findings.push_back(ExplainGap(*gap));
      inventory.findings.back().backend = backend;
      return;
    }
    inventory.findings.push_back(
        {backend, "library_unloadable",
         Cat("cannot load the plugin ", file.string(), ": ", MessageOf(library.status())),
         "install what the loader names, or reinstall the plugin"});
    return;
  }
  auto* entry = library->Find<decltype(tinyrt_get_backend)>("tinyrt_get_backend");
  AddBackend(entry != nullptr ? entry() : nullptr, file.string(), inventory);
  if (!inventory.findings.empty() && inventory.findings.back().backend.empty()) {
    inventory.findings.back().backend = backend;
  }
}

void AddOtherPlugins(Inventory& inventory) {
  std::set<std::string> seen = {"", "data", "mpi", "nccl"};  // Ours, and no backends.
  for (const fs::path& folder : PluginFolders()) {
    for (const fs::path& file : ListFolder(folder)) {
      const std::string name = PluginName(file);
      if (!name.starts_with("cuda") && seen.insert(name).second) AddPlugin(file, name, inventory);
    }
  }
}

}  // namespace tinyrt
