// What the command says about Vulkan, on a made-up machine with no NVIDIA card.
#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <filesystem>

#include "tests/support/process.h"

namespace tinyrt::test {
namespace {

class Findings : public ::testing::Test {
 protected:
  const TempFolder& root() const { return root_; }

  // Checks that `devices` and `doctor` both give the finding.
  static void Expect(const std::string& code, const std::string& message, const std::string& fix) {
    const nlohmann::json list = Tinyrt({"devices", "--json"}).json()["unavailable"];
    const auto found =
        std::ranges::find_if(list, [](const auto& entry) { return entry["backend"] == "vulkan"; });
    ASSERT_NE(found, list.end()) << list;
    EXPECT_EQ(found->at("code"), code);
    EXPECT_THAT(found->at("message"), HasSubstr(message));
    EXPECT_THAT(found->at("fix"), HasSubstr(fix));
    EXPECT_THAT(Tinyrt({"doctor"}).out, HasSubstr(message));
  }

  static Outcome Train(const std::string& device) {
    return Tinyrt(
        {"train", "mnist", "--max-steps", "1", "--batch-size", "2", "--device", device, "--json"});
  }

 private:
  TempFolder root_;
  ScopedEnv system_{"TINYRT_TEST_ROOT", root_.path().string()};
  ScopedEnv data_{"TINYRT_DATA_DIR", root_.path().string()};
  ScopedEnv spy_{"LD_LIBRARY_PATH", TINYRT_SPY_DIR};
  ScopedEnv no_cuda_{"CUDA_VISIBLE_DEVICES", ""};
};

TEST_F(Findings, ASoftwareDriverIsLabelledAndUsedOnlyByName) {
  EXPECT_THAT(Tinyrt({"devices"}).out, HasMatch("/device:VULKAN:0 .*a software driver"));
  const Outcome automatic = Train("auto");
  EXPECT_EQ(automatic.json()["device"], "/device:CPU:0");
  EXPECT_THAT(automatic.err, Not(HasSubstr("vulkan")));
  const Outcome named = Train("vulkan:0");
  EXPECT_EQ(named.json()["device"], "/device:VULKAN:0");
  EXPECT_THAT(named.err, Not(HasSubstr("Validation")));
}

TEST_F(Findings, ACardIsOfferedWhenCudaIsUnusable) {
  const ScopedEnv card("SPY_AS", "card");
  const Outcome automatic = Train("auto");
  EXPECT_EQ(automatic.json()["device"], "/device:CPU:0");
  EXPECT_THAT(automatic.err, HasSubstr("--device vulkan would use"));
  EXPECT_THAT(Tinyrt({"doctor"}).out, HasSubstr("--device vulkan would use"));
}

TEST_F(Findings, NoLoader) {
  root().Write("broken/libvulkan.so.1", "");
  const ScopedEnv path("LD_LIBRARY_PATH", root() / "broken");
  Expect("vulkan_loader_missing", "Vulkan's loader cannot be opened", "Mesa");
  EXPECT_THAT(FailureOf(3, {"train", "mnist", "--device", "vulkan"}), HasSubstr("loader"));
  EXPECT_THAT(Train("auto").err, Not(HasSubstr("ulkan")));
}

TEST_F(Findings, NoDriver) {
  const ScopedEnv drivers("VK_ICD_FILENAMES", root() / "none.json");
  Expect("vulkan_driver_missing", "no working driver", "Mesa");
}

TEST_F(Findings, TooOld) {
  const ScopedEnv old("SPY_AS", "old");
  Expect("vulkan_too_old", "needs Vulkan 1.1", "update");
}

TEST_F(Findings, DeniedRenderNode) {
  // Root opens any file, unless the programs that it starts lose this capability.
  if (geteuid() == 0 && prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE) != 0)
    GTEST_SKIP() << "root cannot be refused here";
  std::filesystem::permissions(root().Write("dev/dri/renderD128", ""),
                               std::filesystem::perms::none);
  Expect("device_permission", "/dev/dri/renderD128 belongs to", "chmod a+rw");
}

}  // namespace
}  // namespace tinyrt::test
