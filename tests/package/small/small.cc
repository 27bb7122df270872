// The packaged libraries have a libstdc++ of their own, and their exceptions must still reach ours.
#include <tinyrt/tinyrt.h>

#include <cstdio>

int main() {
  try {
    tinyrt::Model::Load(tinyrt::Runtime({.device = "cpu"}), "none.onnx");
  } catch (const tinyrt::Error& error) {
    std::printf("caught: %s\n", error.what());
    return 0;
  }
  return 1;
}
