// Pools that are not fused into a convolution.
#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/image.h"
#include "backends/cpu/lower/lower.h"
#include "backends/cpu/lower/lowering.h"
#include "common/geometry.h"

namespace tinyrt::cpu {
namespace {

constexpr Layout kLast = Layout::kChannelsLast;

Pool PoolOf(const Node& node, const Value& x) {
  return {ReadPoolWindow(node.attributes, x.shape), x.shape[1],
          node.As<attr::AveragePool>().count_include_pad};
}

template <bool kMax>
bool LowerPool(Lowering& to, const Node& node) {
  const Pool pool = PoolOf(node, node.input(0));

  AddBands(to, pool.window, node.input(0), node.output(),
           {.multiplications = 4 * node.input(0).size()},
           [pool, &kernels = Depthwise()](const Window& band, const float* x, float* y,
                                          int64_t /*offset*/, const Frame& /*f*/) {
             kMax ? kernels.max_pool(band, pool.channels, x, y)
                  : kernels.average_pool(band, pool.channels, pool.count_padding, x, y);
           });
  return true;
}

bool LowerAveragePoolGrad(Lowering& to, const Node& node) {
  const Value& dx = node.output();
  to.Add({.rows = RowsOf(dx),
          .reads = {Rows(to.Read(node.input(0), kLast))},
          .writes = {Rows(to.Write(dx, kLast))},
          .run = [pool = PoolOf(node, dx), in = node.input(0).size(1), out = dx.size(1),
                  kernel = Images().average_pool_gradient](const Frame& f) {
            for (int64_t i = 0; i < f.rows; ++i) kernel(pool, f.in(0) + i * in, f.out() + i * out);
          }});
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

}  // namespace

Rules PoolRules() {
  return {{"AveragePool", LowerPool<false>},
          {"GlobalAveragePool", LowerPool<false>},
          {"MaxPool", LowerPool<true>},
          {"GlobalMaxPool", LowerPool<true>},
          {"AveragePoolGrad", LowerAveragePoolGrad},
          {"MaxPoolGrad", LowerMaxPoolGrad}};
}

}  // namespace tinyrt::cpu
