// The fixture of the tests that run on a GPU, simulated or real.
#ifndef TINYRT_TESTS_CUDA_GPU_TEST_H_
#define TINYRT_TESTS_CUDA_GPU_TEST_H_

#include <string>
#include <vector>

#include "base/platform.h"
#include "common/text.h"
#include "tests/support/helpers.h"

namespace tinyrt::test {

// simulator_test.cc and hardware.cc each define these. Only a simulator has two orders.
std::vector<bool> ThreadOrders();
void SetThreadOrder(bool reversed);

class GpuTest : public ::testing::Test {
 protected:
  // Its messages and placements go to log().
  Runtime Open(const std::string& device, Precision precision = Precision::kFp32) {
    return Runtime({.device = device,
                    .threads = 2,
                    .precision = precision,
                    .winograd = false,  // The CPU is the yardstick here, so it rounds least.
                    .log_device_placement = true,
                    .log = [this](std::string_view line) { log_ += Cat(line, "\n"); }});
  }
  const std::string& log() const { return log_; }
  void ClearLog() { log_.clear(); }

 private:
  ScopedEnv plugins_{"TINYRT_PLUGIN_PATH",
                     Cat(TINYRT_BINARY_DIR, kWindows ? "/bin" : "/lib/tinyrt")};
  std::string log_;
};

}  // namespace tinyrt::test

#endif  // TINYRT_TESTS_CUDA_GPU_TEST_H_
