// Ops that work in whatever layout their input has.
#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "backends/cpu/kernels/pointwise.h"
#include "backends/cpu/lower/lower.h"
#include "backends/cpu/lower/lowering.h"

namespace tinyrt::cpu {

bool LowerRelu(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  const Layout layout = to.LayoutOf(x);
  to.Add({.rows = RowsOf(x),
          .reads = {Rows(to.Read(x, layout))},
          .writes = {Rows(to.Write(node.output(), layout))},
          .run = [size = x.size(1), relu = Pointwise().relu](const Frame& f) {
            relu(f.in(0), f.rows * size, f.out());
          }});
  return true;
}

bool LowerBinary(Lowering& to, const Node& node) {
  const Value* a = node.inputs[0];
  const Value* b = node.inputs[1];
  const Value& y = node.output();
  if (a->shape != y.shape && (node.op == "Add" || node.op == "Mul")) std::swap(a, b);
  const bool scalar = b->shape != y.shape;
  if (a->shape != y.shape || (scalar && b->size() != 1)) return false;

  const PointwiseKernels& kernels = Pointwise();
  const std::map<std::string, PointwiseKernels::Binary> by_op = {
      {"Add", kernels.add},
      {"Sub", kernels.subtract},
      {"Mul", kernels.multiply},
      {"Div", kernels.divide},
      {"ReluGrad", kernels.relu_gradient}};
  const Layout layout = std::max(to.LayoutOf(*a), to.LayoutOf(*b));
  to.Add({.rows = RowsOf(y),
          .reads = {Rows(to.Read(*a, layout)),
                    scalar ? Whole(to.Read(*b)) : Rows(to.Read(*b, layout))},
          .writes = {Rows(to.Write(y, layout))},
          .run = [scalar, size = y.size(1), kernel = by_op.at(node.op)](const Frame& f) {
            kernel(f.in(0), f.in(1), scalar, f.rows * size, f.out());
          }});
  return true;
}

bool LowerRandomDropout(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  const Layout layout = to.LayoutOf(x);
  const int64_t size = x.size(1);
  // The mask is indexed in the plain order, in which a pixel's channels are `pixels` apart.
  const int64_t pixels = layout == Layout::kPlain ? 1 : x.size(2);
  const int64_t channels = size / pixels;
  to.Add({.rows = RowsOf(x),
          .reads = {Rows(to.Read(x, layout)), Whole(to.Read(node.input(1)))},
          .writes = {Rows(to.Write(node.output(), layout))},
          .run = [=, ratio = node.attributes.Float("ratio", 0), key = node.attributes.Int("key", 0),
                  dropout = Pointwise().dropout](const Frame& f) {
            const DropoutMask mask(ratio, key, *f.in<int64_t>(1));
            for (int64_t row = 0; row < f.rows; ++row) {
              for (int64_t pixel = 0; pixel < pixels; ++pixel) {
                const int64_t at = row * size + pixel * channels;
                dropout(f.in(0) + at, mask,
                        static_cast<uint32_t>((f.first_row + row) * size + pixel),
                        static_cast<uint32_t>(pixels), channels, f.out() + at);
              }
            }
          }});
  return true;
}

bool LowerReshape(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  const Value& y = node.output();
  const Layout layout = x.shape == y.shape ? to.LayoutOf(x) : Layout::kPlain;
  if (to.Alias(y, x, layout)) return true;
  to.Add({.rows = RowsOf(y),
          .reads = {Rows(to.Read(x, layout))},
          .writes = {Rows(to.Write(y, layout))},
          .run = [bytes = y.bytes() / static_cast<size_t>(RowsOf(y))](const Frame& f) {
            std::memmove(f.writes[0], f.reads[0], static_cast<size_t>(f.rows) * bytes);
          }});
  return true;
}

// The sum over the batch alone, which is the gradient of a bias.
bool LowerSumTo(Lowering& to, const Node& node) {
  const Value& x = node.input(0);
  const Value& y = node.output();
  const bool keeps_batch = y.shape.size() == x.shape.size() && RowsOf(y) != 1;
  if (keeps_batch || y.size() != x.size(1)) return false;
  to.Add({.rows = RowsOf(x),
          .reads = {Rows(to.Read(x))},
          .writes = {Sum(to.WriteSum(y))},
          .run = [size = y.size(), add_rows = Pointwise().add_rows](const Frame& f) {
            add_rows(f.in(0), f.rows, size, size, f.out());
          }});
  return true;
}

}  // namespace tinyrt::cpu
