// Multiplies two matrices, and logs the device of each of the three nodes.
#include <tinyrt/tinyrt.h>

#include <iostream>
#include <span>
#include <vector>

int main() {
  try {
    const tinyrt::Runtime runtime({.log_device_placement = true});

    tinyrt::GraphBuilder graph;
    const tinyrt::Value a = graph.Constant("a", tinyrt::Tensor::Of({1, 2, 3, 4, 5, 6}, {2, 3}));
    const tinyrt::Value b = graph.Constant("b", tinyrt::Tensor::Of({1, 2, 3, 4, 5, 6}, {3, 2}));
    tinyrt::Session session(graph.Build(runtime, {MatMul(a, b)}));

    const std::vector<tinyrt::Tensor> outputs = session.Run();
    const std::span<const float> c = outputs[0].values<float>();
    std::cout << "[[" << c[0] << ", " << c[1] << "], [" << c[2] << ", " << c[3] << "]]\n";
  } catch (const tinyrt::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
