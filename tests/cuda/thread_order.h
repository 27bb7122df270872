// The order in which a simulated GPU runs a block's threads.
#ifndef TINYRT_TESTS_CUDA_THREAD_ORDER_H_
#define TINYRT_TESTS_CUDA_THREAD_ORDER_H_

#include <vector>

namespace tinyrt::test {

// simulator_test.cc and hardware.cc each define these. Only a simulator has two orders.
std::vector<bool> ThreadOrders();
void SetThreadOrder(bool reversed);

}  // namespace tinyrt::test

#endif  // TINYRT_TESTS_CUDA_THREAD_ORDER_H_
