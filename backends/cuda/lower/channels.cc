// Sums per channel, and batch norm.
#include <algorithm>

#include "backends/cuda/lower/lower.h"
#include "backends/cuda/lower/lowering.h"

namespace tinyrt::cuda {
namespace {

constexpr Layout kLast = Layout::kChannelsLast;

// The first pass of a sum. See ChannelSumsArgs.
class PartialSums {
 public:
  PartialSums(Lowering& to, int64_t rows, int64_t channels, Buffer a, Buffer x, Buffer center)
      : rows_(Narrow(rows)), channels_(Narrow(channels)) {
    // Blocks enough to fill a GPU, each with work enough, and few enough for one thread to total.
    const unsigned groups = BlocksFor(channels, kSumColumns);
    slices_ = Narrow(std::clamp<int64_t>(std::min<int64_t>(rows / 64, 1024 / groups), 1, 256));
    sums_ = to.Scratch(2 * sizeof(float) * static_cast<size_t>(slices_ * channels));
    to.Launch<Kernel::kChannelSums>(dim3(groups, static_cast<unsigned>(slices_)),
                                    dim3(kSumColumns, kSumRows), [=, *this](const Frame& f) {
                                      return ChannelSumsArgs{In(f), f.at(a), f.at(x), f.at(center)};
                                    });
  }

  Partials In(const Frame& f) const { return {rows_, channels_, slices_, f.at(sums_)}; }
  int32_t channels() const { return channels_; }

 private:
  int32_t rows_;
  int32_t channels_;
  int32_t slices_;
  Buffer sums_;
};

struct NormBuffers {
  NormBuffers(Lowering& to, const Node& node, const Value& x, const Value& scale, const Value& mean,
              const Value& variance)
      : count(Narrow(x.size())),
        channels(Narrow(x.shape[1])),
        epsilon(node.attributes.Float("epsilon", 1e-5F)),
        buffers{to.Read(x, kLast), to.Read(scale), to.Read(mean), to.Read(variance)} {}

  Norm In(const Frame& f) const {
    return {channels,           epsilon,
            f.at(buffers.x),    f.at(buffers.scale),
            f.at(buffers.mean), f.at(buffers.variance)};
  }

  int32_t count;
  int32_t channels;
  float epsilon;
  struct {
    Buffer x, scale, mean, variance;
  } buffers;
};

// Adds the steps that write the outputs of BatchNormTraining after the first.
void AddStatistics(Lowering& to, const Node& node) {
  const Value& input = node.input(0);
  const Buffer x = to.Read(input, kLast);
  // The first pixel serves as the center.
  const PartialSums sums(to, input.size() / input.shape[1], input.shape[1], {}, x, x);
  to.Launch<Kernel::kFinishStatistics>(
      [=, keep = node.attributes.Float("momentum", 0.9F), old_mean = to.Read(node.input(3)),
       old_variance = to.Read(node.input(4)), new_mean = to.Write(node.output(1)),
       new_variance = to.Write(node.output(2)), mean = to.Write(node.output(3)),
       variance = to.Write(node.output(4))](const Frame& f) {
        return FinishStatisticsArgs{
            sums.channels(), sums.In(f),         f.at(x),        keep,
            f.at(old_mean),  f.at(old_variance), f.at(new_mean), f.at(new_variance),
            f.at(mean),      f.at(variance)};
      });
}

}  // namespace

void AddColumnSums(Lowering& to, Buffer x, int64_t rows, int64_t columns, Buffer sums) {
  const PartialSums partial(to, rows, columns, x, {}, {});
  to.Launch<Kernel::kFinishSums>([=](const Frame& f) {
    return FinishSumsArgs{partial.channels(), partial.In(f), nullptr, 0, f.at(sums), nullptr};
  });
}

void LowerBatchNorm(Lowering& to, const Node& node) {
  const bool training = node.op == "BatchNormTraining";
  if (training) AddStatistics(to, node);
  const std::vector<const Value*>& statistics = training ? node.outputs : node.inputs;
  const NormBuffers norm(to, node, node.input(0), node.input(1), *statistics[3], *statistics[4]);
  const Buffer bias = to.Read(node.input(2));
  const Value* rectified = to.FuseRelu();
  const Buffer y = to.Write(rectified != nullptr ? *rectified : node.output(), kLast);
  to.Launch<Kernel::kNormalise>([=, relu = rectified != nullptr](const Frame& f) {
    return NormaliseArgs{norm.count, norm.In(f), f.at(bias), relu, f.at(y)};
  });
}

void LowerBatchNormGrad(Lowering& to, const Node& node) {
  const NormBuffers norm(to, node, node.input(1), node.input(2), node.input(3), node.input(4));
  const int32_t rows = norm.count / norm.channels;
  const Buffer dy = to.Read(node.input(0), kLast);
  const Buffer dx = to.Write(node.output(0), kLast);
  const Buffer dscale = to.Write(node.output(1));
  const Buffer dbias = to.Write(node.output(2));
  const PartialSums sums(to, rows, norm.channels, dy, norm.buffers.x, norm.buffers.mean);
  to.Launch<Kernel::kFinishSums>([=](const Frame& f) {
    return FinishSumsArgs{norm.channels, sums.In(f),  f.at(norm.buffers.variance),
                          norm.epsilon,  f.at(dbias), f.at(dscale)};
  });
  const float feedback =
      node.attributes.Flag("batch_statistics") ? 1 / static_cast<float>(rows) : 0;
  to.Launch<Kernel::kNormaliseGrad>([=](const Frame& f) {
    return NormaliseGradArgs{norm.count,   norm.In(f),  feedback, f.at(dy),
                             f.at(dscale), f.at(dbias), f.at(dx)};
  });
}

}  // namespace tinyrt::cuda
