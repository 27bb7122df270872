#include "tests/cuda/machine.h"

#include <algorithm>

#include "runtime/cuda/loader.h"
#include "runtime/files.h"
#include "tests/support/data_files.h"

namespace tinyrt::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCard = "sys/bus/pci/devices/0000:01:00.0/";

bool Wanted(const fs::path& file, const std::string& prefix) {
  const std::string name = file.filename().string();
  const std::string version = VersionInName(file);
  return name.starts_with(prefix) && !version.empty() && version.find('.') == std::string::npos;
}

}  // namespace

Machine::Machine() {
  for (const char* name :
       {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "PYTHONPATH",
        "CUDA_VISIBLE_DEVICES", "TINYRT_CUDA_PATH", "TINYRT_PLUGIN_PATH", "TINYRT_DEVICE"}) {
    Set(name, std::nullopt);
  }
  Set("TINYRT_TEST_ROOT", root_.path());
  Set("HOME", root_ / "home");
  Set("PATH", root_ / "bin");
  Set("LD_LIBRARY_PATH", Install("driver", "libcuda.so"));
  fs::copy(TINYRT_SIMULATOR_DIR "/libcudasim.so", root_ / "driver");
  SetCard("nvidia");
  root_.Write("proc/driver/nvidia/version",
              "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun");
  root_.Write("dev/nvidiactl", "");
  WriteAll(root_, MnistFiles(), "digits/");
}

Machine::~Machine() {
  while (!variables_.empty()) variables_.pop_back();
}

void Machine::Set(const std::string& variable, const std::optional<std::string>& value) {
  variables_.emplace_back(variable, value);
}

fs::path Machine::Install(const std::string& folder, const std::string& prefix) const {
  fs::create_directories(root_ / folder);
  for (const fs::path& file : ListFolder(TINYRT_SIMULATOR_DIR)) {
    const bool unasked_driver = file.filename() == "libcuda.so.1" && prefix != "libcuda.so";
    if (Wanted(file, prefix) && !unasked_driver) fs::copy(file, root_ / folder);
  }
  return root_ / folder;
}

fs::path Machine::LinkReal(const std::string& folder, const std::string& prefix) const {
  fs::create_directories(root_ / folder);
  fs::path source = TINYRT_REAL_CUDA_DIR;
  if (prefix == "libcudnn") source = TINYRT_REAL_CUDNN_DIR;
  for (const fs::path& file : ListFolder(source)) {
    if (Wanted(file, prefix)) fs::create_symlink(file, root_ / folder / file.filename());
  }
  return root_ / folder;
}

void Machine::SetCard(const std::string& owner, const std::string& device_id) const {
  WriteAll(root_, {{"vendor", "0x10de\n"}, {"class", "0x030000\n"}, {"device", device_id}}, kCard);
  fs::remove(root_ / kCard / "driver");
  if (!owner.empty()) fs::create_symlink("../../drivers/" + owner, root_ / kCard / "driver");
}

bool Machine::RemoveDriver() {
  fs::remove(root_ / "driver/libcuda.so.1");
  return !LoaderFinds("libcuda.so.1");
}

Outcome Machine::Run(std::vector<std::string> words) const {
  words.insert(words.begin(), command_);
  return Process(words).Wait();
}

Outcome Machine::Train(const std::string& device) const {
  return Run({"train", "mnist", "--data", root_ / "digits", "--max-steps", "1", "--batch-size", "2",
              "--device", device, "--json"});
}

nlohmann::json Machine::ExpectFault(const std::string& code, const std::vector<std::string>& named,
                                    const std::string& fix) const {
  const Outcome doctor = Run({"doctor", "--json"});
  EXPECT_EQ(doctor.exit_code, 3) << doctor.err;
  EXPECT_EQ(doctor.json()["gpu_usable"], false);
  nlohmann::json finding = doctor.json()["findings"].at(0);
  const std::string message = finding["message"];
  EXPECT_EQ(finding["code"], code) << message;
  for (const std::string& part : named) EXPECT_THAT(message, HasSubstr(part));
  EXPECT_THAT(finding["fix"], HasSubstr(fix));

  const Outcome automatic = Train("auto");
  EXPECT_EQ(automatic.json()["device"], "/device:CPU:0");
  const std::string reason = automatic.err.substr(0, automatic.err.find("tinyrt: using"));
  EXPECT_THAT(reason, AllOf(HasSubstr("not using the GPU: " + message), HasSubstr(fix)));
  EXPECT_LE(std::count(reason.begin(), reason.end(), '\n'), 3);
  const Outcome named_device = Train("cuda");
  EXPECT_EQ(named_device.exit_code, 3);
  EXPECT_THAT(named_device.err, HasSubstr(message));
  return finding;
}

void Machine::ExpectHealthy() const {
  const Outcome doctor = Run({"doctor", "--json"});
  EXPECT_EQ(doctor.exit_code, 0);
  EXPECT_THAT(doctor.json()["findings"], ::testing::IsEmpty()) << doctor.out;
  EXPECT_EQ(Train("auto").json()["device"], "/device:GPU:0");
}

}  // namespace tinyrt::test
