// Arithmetic, changes of shape, dropout, softmax and pools.
#include <algorithm>
#include <numeric>

#include "backends/cuda/lower/lower.h"
#include "backends/cuda/lower/lowering.h"
#include "plugin/geometry.h"

namespace tinyrt::cuda {
namespace {

MapOp OpOf(const Node& node) {
  if (node.op == "Mul") return MapOp::kMultiply;
  if (node.op == "Div") return MapOp::kDivide;
  return node.op == "ReluGrad" ? MapOp::kReluGrad : MapOp::kAdd;
}

}  // namespace

void LowerRelu(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  const Layout layout = to.LayoutOf(x);
  to.Map({.sizes = {x.size()},
          .a = to.Read(x, layout),
          .a_strides = {1},
          .y = to.Write(node.output(), layout),
          .relu = true});
}

void LowerBinary(Lowering& to, const Node& node) {
  const Value& a = node.input(0);
  const Value& b = node.input(1);
  const Value& y = node.output();
  // Without true broadcasting the order of the elements does not matter.
  const auto orderless = [&](const Value& value) {
    return value.shape == y.shape || value.size() == 1;
  };
  const Layout layout =
      orderless(a) && orderless(b) ? std::max(to.LayoutOf(a), to.LayoutOf(b)) : Layout::kPlain;
  to.Map({.sizes = y.shape,
          .a = to.Read(a, layout),
          .a_strides = BroadcastStrides(a.shape, y.shape),
          .y = to.Write(y, layout),
          .op = OpOf(node),
          .b = to.Read(b, layout),
          .b_strides = BroadcastStrides(b.shape, y.shape),
          .b_scale = node.op == "Sub" ? -1.0F : 1.0F});
}

void LowerReshape(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  const Value& y = node.output();
  const Layout layout = x.shape == y.shape ? to.LayoutOf(x) : Layout::kPlain;
  const Buffer source = to.Read(x, layout);
  if (to.Alias(y, layout, source)) return;
  to.Map({.sizes = {x.size()}, .a = source, .a_strides = {1}, .y = to.Write(y, layout)});
}

void LowerTranspose(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  Ints strides = node.attributes.ints("perm");
  if (strides.empty()) {
    strides.resize(x.shape.size());
    std::iota(strides.rbegin(), strides.rend(), 0);
  }
  for (int64_t& axis : strides) axis = x.size(static_cast<size_t>(axis) + 1);
  to.Map({.sizes = node.output().shape,
          .a = to.Read(x),
          .a_strides = strides,
          .y = to.Write(node.output())});
}

void LowerSumTo(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  const Value& y = node.output();
  const Buffer source = to.Read(x);
  const Buffer target = to.Write(y);
  Ints kept = y.shape;
  kept.insert(kept.begin(), x.shape.size() - kept.size(), 1);
  const auto first_kept =
      std::find_if(kept.begin(), kept.end(), [](int64_t size) { return size != 1; });
  if (x.size(static_cast<size_t>(first_kept - kept.begin())) == y.size()) {
    AddColumnSums(to, source, x.size() / y.size(), y.size(), target);
    return;
  }
  Ints summed = x.shape;
  std::transform(summed.begin(), summed.end(), kept.begin(), summed.begin(), std::divides<>());
  const Ints strides = BroadcastStrides(x.shape, x.shape);
  to.Launch<Kernel::kSumTo>([=, count = Narrow(y.size()), terms = Narrow(x.size() / y.size()),
                             outer = MakeWalk(kept, strides, {}),
                             inner = MakeWalk(summed, strides, {})](const Frame& f) {
    return SumToArgs{count, outer, inner, terms, f.at(source), f.at(target)};
  });
}

void LowerRandomDropout(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  const Layout layout = to.LayoutOf(x);
  const bool plain = layout == Layout::kPlain;
  const Buffer source = to.Read(x, layout);
  const Buffer step = to.Read(node.input(1));
  const Buffer target = to.Write(node.output(), layout);
  to.Launch<Kernel::kDropout>([=, count = Narrow(x.size()), pixels = plain ? 1 : Narrow(x.size(2)),
                               channels = plain ? 1 : Narrow(x.shape[1]),
                               ratio = node.attributes.Float("ratio", 0),
                               key = node.attributes.Int("key", 0)](const Frame& f) {
    return DropoutArgs{count,        pixels,      channels, ratio, key, f.at<int64_t>(step),
                       f.at(source), f.at(target)};
  });
}

void LowerSoftmax(Lowering& to, const Node& node) {
  const Value& y = node.output();
  const int64_t given = node.attributes.Int("axis", -1);
  const auto axis = static_cast<size_t>(given < 0 ? given + std::ssize(y.shape) : given);
  const bool gradient = node.op == "SoftmaxGrad";
  const Buffer x = to.Read(*node.inputs.back());
  const Buffer dy = gradient ? to.Read(node.input(0)) : Buffer();
  const Buffer result = to.Write(y);
  const auto args = [=, lines = Narrow(y.size() / y.shape[axis]), length = Narrow(y.shape[axis]),
                     stride = Narrow(y.size(axis + 1))](const Frame& f) {
    return SoftmaxArgs{lines, length, stride, f.at(x), f.at(dy), f.at(result)};
  };
  gradient ? to.Launch<Kernel::kSoftmaxGrad>(args) : to.Launch<Kernel::kSoftmax>(args);
}

void LowerPool(Lowering& to, const Node& node) {
  constexpr Layout kLast = Layout::kChannelsLast;
  const bool gradient = node.op.ends_with("Grad");
  const bool max = node.op.find("Max") != std::string::npos;
  const Ints& shape = (gradient ? node.output() : node.input(0)).shape;
  const Buffer x = max || !gradient ? to.Read(*node.inputs.back(), kLast) : Buffer();
  const Buffer dy = gradient ? to.Read(node.input(0), kLast) : Buffer();
  const Buffer result = to.Write(node.output(), kLast);
  const auto args = [=, count = Narrow(node.output().size()),
                     window = ReadPoolWindow(node.attributes, shape), channels = Narrow(shape[1]),
                     padding = node.attributes.Flag("count_include_pad")](const Frame& f) {
    return PoolArgs{count, window, channels, padding, f.at(x), f.at(dy), f.at(result)};
  };
  if (max) {
    gradient ? to.Launch<Kernel::kMaxPoolGrad>(args) : to.Launch<Kernel::kMaxPool>(args);
  } else {
    gradient ? to.Launch<Kernel::kAveragePoolGrad>(args) : to.Launch<Kernel::kAveragePool>(args);
  }
}

}  // namespace tinyrt::cuda
