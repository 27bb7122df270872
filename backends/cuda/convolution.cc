#include "backends/cuda/convolution.h"

#include <algorithm>
#include <vector>

namespace tinyrt::cuda {
namespace {

template <typename Function>
struct Named {
  Function* function;
  const char* name;
};
#define TINYRT_NAMED(function) \
  Named<decltype(function)> { function, #function }

// The three passes have calls of one pattern, over the descriptors `a`, `b` and `result`.
template <typename Result, typename A, typename B, typename C, typename Rank, typename Size>
struct PassCalls {
  using Candidate = Result;

  A a;
  B b;
  C result;
  Named<Rank> guess;
  Named<Rank> search;
  Named<Size> workspace;
};

template <typename Result, typename A, typename B, typename C, typename Rank, typename Size>
PassCalls<Result, A, B, C, Rank, Size> CallsOf(A a, B b, C result, Named<Rank> guess,
                                               Named<Rank> search, Named<Size> workspace) {
  return {a, b, result, guess, search, workspace};
}

}  // namespace

template <typename Calls>
void Convolution::Choose(const Gpu& gpu, const Calls& calls) {
  using Candidate = typename Calls::Candidate;
  // cuDNN may list each of its algorithms once per kind of arithmetic.
  std::vector<Candidate> ranked(2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT);
  int count = 0;
  const auto& rank = gpu.autotune() ? calls.search : calls.guess;
  Check(rank.function(dnn_, calls.a, calls.b, described_.op.get(), calls.result,
                      static_cast<int>(ranked.size()), &count, ranked.data()),
        rank.name);
  ranked.resize(static_cast<size_t>(count));
  std::erase_if(ranked, [](const Candidate& c) { return c.status != CUDNN_STATUS_SUCCESS; });

  // cuDNN ranks pairs of an algorithm and a kind of arithmetic. We keep our own kind, so without
  // TF32 a rank that tensor cores earned counts for little.
  std::stable_partition(ranked.begin(), ranked.end(), [&](const Candidate& c) {
    return gpu.allow_tf32() ? c.mathType != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION
                            : c.mathType == CUDNN_FMA_MATH || c.mathType == CUDNN_DEFAULT_MATH;
  });
  // As a last resort: algorithm 1 of each pass is documented as deterministic and as taking NHWC.
  Candidate& fallback = ranked.emplace_back();
  fallback.algo = static_cast<decltype(fallback.algo)>(1);
  fallback.determinism = CUDNN_DETERMINISTIC;

  // Asking for the workspace again also tells whether an algorithm works with our arithmetic.
  std::vector<Candidate> usable;
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
  for (Candidate candidate : ranked) {
    status = calls.workspace.function(dnn_, calls.a, calls.b, described_.op.get(), calls.result,
                                      candidate.algo, &candidate.memory);
    if (status == CUDNN_STATUS_SUCCESS) usable.push_back(candidate);
  }
  if (usable.empty()) Check(status, calls.workspace.name);

  // The fastest that repeats bit for bit and leaves most of the card to others, if there is one.
  const size_t limit = std::min(gpu.free_bytes_when_opened() / 8, size_t{1} << 30);
  const auto flaws = [&](const Candidate& c) {
    return std::pair(c.determinism != CUDNN_DETERMINISTIC, std::max(c.memory, limit));
  };
  const Candidate& best = *std::min_element(
      usable.begin(), usable.end(),
      [&](const Candidate& a, const Candidate& b) { return flaws(a) < flaws(b); });
  if (best.determinism != CUDNN_DETERMINISTIC) {
    gpu.log()(
        "cuDNN has no deterministic algorithm for a convolution, so runs will differ slightly");
  }
  algorithm_ = best.algo;
  workspace_bytes_ = best.memory;
}

Convolution::Convolution(const Gpu& gpu, const ConvGeometry& conv, Pass pass)
    : dnn_(gpu.dnn()), pass_(pass), described_(conv, gpu.allow_tf32(), gpu.log()) {
  const auto& [x, w, op, y] = described_;
  switch (pass) {
    case Pass::kForward:
      Choose(gpu,
             CallsOf<cudnnConvolutionFwdAlgoPerf_t>(
                 x.get(), w.get(), y.get(), TINYRT_NAMED(cudnnGetConvolutionForwardAlgorithm_v7),
                 TINYRT_NAMED(cudnnFindConvolutionForwardAlgorithm),
                 TINYRT_NAMED(cudnnGetConvolutionForwardWorkspaceSize)));
      break;
    case Pass::kInputGradient:
      Choose(gpu, CallsOf<cudnnConvolutionBwdDataAlgoPerf_t>(
                      w.get(), y.get(), x.get(),
                      TINYRT_NAMED(cudnnGetConvolutionBackwardDataAlgorithm_v7),
                      TINYRT_NAMED(cudnnFindConvolutionBackwardDataAlgorithm),
                      TINYRT_NAMED(cudnnGetConvolutionBackwardDataWorkspaceSize)));
      break;
    case Pass::kWeightGradient:
      Choose(gpu, CallsOf<cudnnConvolutionBwdFilterAlgoPerf_t>(
                      x.get(), y.get(), w.get(),
                      TINYRT_NAMED(cudnnGetConvolutionBackwardFilterAlgorithm_v7),
                      TINYRT_NAMED(cudnnFindConvolutionBackwardFilterAlgorithm),
                      TINYRT_NAMED(cudnnGetConvolutionBackwardFilterWorkspaceSize)));
      break;
  }
}

void Convolution::Queue(const float* first, const float* second, float* result,
                        void* workspace) const {
  // Read on the host, during the call. With a beta of zero, the result's old contents are not read.
  const float alpha = 1;
  const float beta = 0;
  const auto& [x, w, op, y] = described_;
  switch (pass_) {
    case Pass::kForward:
      TINYRT_CALL(cudnnConvolutionForward, dnn_, &alpha, x.get(), first, w.get(), second, op.get(),
                  static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_), workspace, workspace_bytes_,
                  &beta, y.get(), result);
      break;
    case Pass::kInputGradient:
      TINYRT_CALL(cudnnConvolutionBackwardData, dnn_, &alpha, w.get(), first, y.get(), second,
                  op.get(), static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_), workspace,
                  workspace_bytes_, &beta, x.get(), result);
      break;
    case Pass::kWeightGradient:
      TINYRT_CALL(cudnnConvolutionBackwardFilter, dnn_, &alpha, x.get(), first, y.get(), second,
                  op.get(), static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_), workspace,
                  workspace_bytes_, &beta, w.get(), result);
      break;
  }
}

}  // namespace tinyrt::cuda
