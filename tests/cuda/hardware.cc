// What device_test.cc needs to run on a real GPU, which orders its threads as it likes.
#include "tests/cuda/gpu_test.h"

namespace tinyrt::test {

std::vector<bool> ThreadOrders() { return {false}; }
void SetThreadOrder(bool /*reversed*/) {}

}  // namespace tinyrt::test
