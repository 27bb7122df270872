// What device_test.cc needs to run on a real GPU, which orders its threads as it likes.
#include "tests/cuda/thread_order.h"

namespace tinyrt::test {

std::vector<bool> ThreadOrders() { return {false}; }
void SetThreadOrder(bool /*reversed*/) {}

}  // namespace tinyrt::test
