// Finds the backends of this process: the built-in one, CUDA, and plugins.
#ifndef TINYRT_RUNTIME_REGISTRY_H_
#define TINYRT_RUNTIME_REGISTRY_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "tinyrt/plugin.h"
#include "tinyrt/runtime.h"

namespace tinyrt {

// What a search found: devices that can be opened, and why there are not more.
struct Inventory {
  std::vector<DeviceEntry> devices;
  std::vector<Finding> findings;
};

// The folders of TINYRT_PLUGIN_PATH, then "tinyrt" beside the library.
std::vector<std::filesystem::path> PluginFolders();

// Checks a backend's table, and adds its devices or the reason that it has none. `origin` names
// where the table came from.
void AddBackend(const tinyrt_backend* table, const std::string& origin, Inventory& inventory);

// Loads one plugin file. Findings go under `backend` if the file cannot tell its own name.
void AddPlugin(const std::filesystem::path& file, const std::string& backend, Inventory& inventory);

// Loads each "tinyrt_*.so" and "libtinyrt_*.so" of the plugin folders, except CUDA's, which only
// the probe may load. Of two files with one name, the first is taken.
void AddOtherPlugins(Inventory& inventory);

}  // namespace tinyrt

#endif  // TINYRT_RUNTIME_REGISTRY_H_
