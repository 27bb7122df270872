// Gemm and MatMul, around the cuBLASLt call of ../product.h.
#include <memory>

#include "backends/cuda/lower/launches.h"
#include "backends/cuda/lower/lower.h"
#include "backends/cuda/product.h"

namespace tinyrt::cuda {
namespace {

// A vector on the left is a row, and one on the right a column.
ProductShape ShapeOf(const Node& node) {
  const Ints& a = node.input(0).shape;
  const Ints& b = node.input(1).shape;
  const bool transposed_a = node.As<attr::Gemm>().trans_a;
  const bool transposed_b = node.As<attr::Gemm>().trans_b;
  const int64_t depth = a[a.size() - (transposed_a ? 2 : 1)];
  const int64_t rows = a.size() == 1 ? 1 : a[a.size() - (transposed_a ? 1 : 2)];
  const int64_t columns = b.size() == 1 ? 1 : b[b.size() - (transposed_b ? 2 : 1)];
  return {.transposed_a = transposed_a,
          .transposed_b = transposed_b,
          .rows = rows,
          .columns = columns,
          .depth = depth,
          .stack = node.output().size() / rows / columns,
          .a_stack = node.input(0).size() / rows / depth,
          .b_stack = node.input(1).size() / depth / columns,
          .alpha = node.As<attr::Gemm>().alpha};
}

}  // namespace

std::string WhyNotProduct(const Gpu& /*gpu*/, const Node& node) {
  const ProductShape shape = ShapeOf(node);
  for (const int64_t stack : {shape.a_stack, shape.b_stack}) {
    if (stack != 1 && stack != shape.stack) return "a stack of matrices that is broadcast in part";
  }
  return "";
}

void LowerProduct(Lowering& to, const Node& node) {
  ProductShape shape = ShapeOf(node);
  // A stack of matrices times one matrix is one taller product.
  if (shape.b_stack == 1 && !shape.transposed_a) {
    shape.rows *= shape.stack;
    shape.stack = shape.a_stack = 1;
  }
  const Value* addend = node.inputs.size() == 3 ? node.inputs[2] : nullptr;
  const float beta = node.As<attr::Gemm>().beta;
  shape.bias = addend != nullptr && beta == 1 && shape.columns > 1 && !addend->shape.empty() &&
               addend->shape.back() == shape.columns && addend->size() == shape.columns;

  const auto product = std::make_shared<const Product>(to.gpu(), shape);
  const Buffer a = to.Read(node.input(0));
  const Buffer b = to.Read(node.input(1));
  const Buffer c = addend != nullptr ? to.Read(*addend) : Buffer();
  const Buffer y = to.Write(node.output());
  to.Add([=, bias = shape.bias ? c : Buffer(),
          workspace = to.Scratch(product->workspace_bytes())](const Frame& f) {
    product->Queue(f.lane(), f.at(a), f.at(b), f.at(bias), f.at(y), f.at<void>(workspace));
  });
  if (addend == nullptr || shape.bias) return;
  const Ints& sizes = node.output().shape;
  const Link add = {.op = Operation::kAdd, .scale = beta};
  AddMap(to, {.sizes = sizes,
              .y = {y},
              .x = {y},
              .links = {{add, {c, BroadcastStrides(addend->shape, sizes)}}}});
}

}  // namespace tinyrt::cuda
