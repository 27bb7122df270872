// ONNX's own test cases: each must pass or be refused as unsupported. They come from Debian's
// libonnx-testdata, or from the folder that TINYRT_ONNX_CASES names.
#include <cmath>
#include <iostream>

#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/platform.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/tensor.h"
#include "runtime/elements.h"
#include "tests/support/helpers.h"

namespace tinyrt::test {
namespace {

namespace fs = std::filesystem;

std::vector<Tensor> ReadTensors(const fs::path& folder, const char* role) {
  std::vector<Tensor> tensors;
  for (fs::path file; Exists(file = folder / Cat(role, "_", tensors.size(), ".pb"));) {
    const std::string bytes = OrThrow(ReadFile(file, 1 << 30));
    const ProtoMessage proto(bytes);
    const bool half =
        proto.Int(onnx::TensorProto::kDataType) == static_cast<int64_t>(DType::kFloat16);
    const Tensor tensor = OrThrow(onnx::TensorReader().Read(proto));
    tensors.push_back(half ? tensor.As(DType::kFloat16) : tensor);
  }
  return tensors;
}

// With the tolerances of ONNX's own runner.
::testing::AssertionResult Agree(const Tensor& actual, const Tensor& expected) {
  const TensorRef ours = TensorRef::Of(actual);
  const TensorRef theirs = TensorRef::Of(expected);
  if (!ours.Matches(expected))
    return ::testing::AssertionFailure() << ours.ToString() << " for " << theirs.ToString();
  for (int64_t i = 0, size = ours.size(); i < size; ++i) {
    const double a = ours.real(i);
    const double b = theirs.real(i);
    const bool near = a == b || (std::isnan(a) && std::isnan(b)) ||
                      (std::isfinite(b) && std::abs(a - b) <= 1e-7 + 1e-3 * std::abs(b));
    if (IsFloat(ours.dtype) ? !near : ours.integer(i) != theirs.integer(i)) {
      return ::testing::AssertionFailure() << "element " << i << " is " << a << " for " << b;
    }
  }
  return ::testing::AssertionSuccess();
}

// Also after a trip through our own writer. False if it is refused.
bool Check(const Runtime& runtime, const fs::path& folder, const TempFolder& scratch) {
  SCOPED_TRACE(folder.filename().string());
  try {
    const Model model = Model::Load(runtime, folder / "model.onnx");
    model.Save(scratch / "again.onnx");
    for (const Model& each : {model, Model::Load(runtime, scratch / "again.onnx")}) {
      const std::vector<Tensor> outputs =
          Session(each).Run(ReadTensors(folder / "test_data_set_0", "input"));
      const std::vector<Tensor> expected = ReadTensors(folder / "test_data_set_0", "output");
      EXPECT_EQ(outputs.size(), expected.size());
      for (size_t i = 0; i < std::min(outputs.size(), expected.size()); ++i)
        EXPECT_TRUE(Agree(outputs[i], expected[i])) << "output " << i;
    }
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kUnsupported) << error.what();
    return false;
  }
}

struct Suite {
  const char* name;
  int least;  // Of Debian's cases that must pass.
};

class Conformance : public ::testing::TestWithParam<Suite> {};

TEST_P(Conformance, EachCasePassesOrIsRefused) {
  const std::optional<std::string> given = GetEnv("TINYRT_ONNX_CASES");
  const std::vector<fs::path> folders =
      ListFolder(fs::path(given.value_or("/usr/share/libonnx-testdata/data")) / GetParam().name);
  if (folders.empty()) GTEST_SKIP() << "ONNX's test data is not installed";
  const Runtime runtime({.device = "cpu", .threads = 2});
  const TempFolder scratch;
  int passed = 0;
  for (const fs::path& folder : folders) {
    const std::string name = folder.filename().string();
    // Older releases expect these two to line up the corners of the size before it is rounded down.
    // ONNX Runtime and PyTorch never did.
    if (!given && name.starts_with("test_resize_downsample_scales") &&
        name.ends_with("align_corners"))
      continue;
    // The two losses have so many cases that they would swamp the count.
    const bool counts = !name.starts_with("test_sce") && !name.starts_with("test_nllloss");
    passed += Check(runtime, folder, scratch) && counts ? 1 : 0;
  }
  std::cout << GetParam().name << ": " << passed << " of " << folders.size() << " pass\n";
  EXPECT_GE(passed, GetParam().least);
}

INSTANTIATE_TEST_SUITE_P(Onnx, Conformance,
                         ::testing::Values(Suite{"node", 480}, Suite{"pytorch-converted", 60},
                                           Suite{"pytorch-operator", 20}, Suite{"simple", 5}),
                         [](const auto& info) {
                           return absl::StrReplaceAll(info.param.name, {{"-", "_"}});
                         });

}  // namespace
}  // namespace tinyrt::test
