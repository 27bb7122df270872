// Pools that are not fused into a convolution.
#include "backends/cpu/kernels/image.h"
#include "backends/cpu/lower/lower.h"
#include "backends/cpu/lower/lowering.h"
#include "plugin/geometry.h"

namespace tinyrt::cpu {
namespace {

constexpr Layout kLast = Layout::kChannelsLast;

Pool PoolOf(const Node& node, const Value& x) {
  return {ReadPoolWindow(node.attributes, x.shape), x.shape[1],
          node.attributes.Flag("count_include_pad")};
}

// For a kernel from one image of the node's first input to one of its output.
void AddImageStep(Lowering& to, const Node& node, const Pool& pool,
                  void (*kernel)(const Pool&, const float*, float*)) {
  to.Add({.rows = RowsOf(node.output()),
          .reads = {Rows(to.Read(node.input(0), kLast))},
          .writes = {Rows(to.Write(node.output(), kLast))},
          .multiplications = 4 * node.input(0).size(),
          .run = [=, in = node.input(0).size(1), out = node.output().size(1)](const Frame& f) {
            for (int64_t i = 0; i < f.rows; ++i) kernel(pool, f.in(0) + i * in, f.out() + i * out);
          }});
}

}  // namespace

bool LowerMaxPool(Lowering& to, const Node& node) {
  AddImageStep(to, node, PoolOf(node, node.input(0)), Images().max_pool);
  return true;
}

bool LowerAveragePool(Lowering& to, const Node& node) {
  AddImageStep(to, node, PoolOf(node, node.input(0)), Images().average_pool);
  return true;
}

bool LowerAveragePoolGrad(Lowering& to, const Node& node) {
  AddImageStep(to, node, PoolOf(node, node.output()), Images().average_pool_gradient);
  return true;
}

bool LowerMaxPoolGrad(Lowering& to, const Node& node) {
  const Value& dy = node.input(0);
  const Value& x = node.input(1);
  to.Add({.rows = RowsOf(x),
          .reads = {Rows(to.Read(dy, kLast)), Rows(to.Read(x, kLast))},
          .writes = {Rows(to.Write(node.output(), kLast))},
          .scratch_bytes = FloatBytes(2 * x.shape[1]),
          .run = [pool = PoolOf(node, x), small = dy.size(1), large = x.size(1),
                  kernel = Images().max_pool_gradient](const Frame& f) {
            for (int64_t i = 0; i < f.rows; ++i) {
              kernel(pool, f.in(0) + i * small, f.in(1) + i * large, f.scratch,
                     f.out() + i * large);
            }
          }});
  return true;
}

}  // namespace tinyrt::cpu
