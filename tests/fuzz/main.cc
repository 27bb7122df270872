#include <cstddef>
#include <cstdint>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tinyrt::test::ParseAnyFile({reinterpret_cast<const char*>(data), size});
  return 0;
}
