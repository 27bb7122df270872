// Ungrouped convolutions on the backend's own kernels. Dense layers and the input gradients of
// convolutions are expressed as such convolutions too.
#ifndef TINYRT_BACKENDS_CPU_LOWER_CONVOLUTION_H_
#define TINYRT_BACKENDS_CPU_LOWER_CONVOLUTION_H_

#include <cstdint>
#include <optional>
#include <string>

#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/lower/lowering.h"
#include "backends/cpu/parallel.h"
#include "common/window.h"

namespace tinyrt::cpu {

struct Convolution {
  static Convolution Of(Lowering& to, const Node& conv);

  // Whether the weights probably change in every run: either the program computes them, or other
  // nodes read them too, which usually means that they are being trained.
  bool RepacksEachRun() const { return weights->input_index < 0 || weights->consumers.size() > 1; }
  // The recipe for Lowering::Derive(): `form`, and every number that the packed weights depend on.
  std::string Recipe(const char* form) const;

  Window window;
  int64_t batch;
  int64_t inputs;
  int64_t outputs;
  BufferId x;  // Channels-last.
  // The filter from input channel i to output channel o starts at o * output_stride + i *
  // input_stride. Its taps are contiguous, and are read backwards if `reversed`.
  const Value* weights;
  int64_t output_stride;
  int64_t input_stride;
  bool reversed = false;
};

// Divides a convolution among the threads. Each image consists of `units` units (output lines, or
// Winograd tiles), and each unit is `rows` rows of the matrix product. Threads take whole images if
// each gets enough rows to pay for its pass over the weights. Otherwise they divide the units, or
// the output channels if the weights are larger than the images.
class Division {
 public:
  struct Share {
    int64_t begin;  // A range of units, counted from the start of the frame's buffers.
    int64_t end;
    int64_t first_channel;
    int64_t channels;
  };

  Division(const Lowering& to, const Convolution& conv, int64_t units, int64_t rows,
           int64_t weight_count);

  // A step that is set up for this division, with the convolution's input as its first read.
  Step NewStep(const Convolution& conv) const;
  Share ShareOf(const Frame& f) const;

 private:
  enum class By { kImages, kUnits, kChannels };

  By by_;
  int64_t batch_;
  int64_t units_;
  int64_t channels_;
  int64_t panel_;
  int64_t least_rows_;
};

// Derives the weights as the packed B of a MatrixProduct, with one row per entry of
// Patches::Taps().
BufferId PackFilter(Lowering& to, const Convolution& conv);

bool SuitsDirect(const Convolution& conv);
void AddDirect(Lowering& to, const Convolution& conv, const FusedEpilogue& fused);

// With `pools`, the result goes through a 2x2 max-pool.
struct Pooling {
  bool pools = false;
  std::optional<BufferId> winners = {};
};
bool SuitsWinograd(const Lowering& to, const Convolution& conv);
void AddWinograd(Lowering& to, const Convolution& conv, const FusedEpilogue& fused,
                 Pooling pooling = {});

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_CONVOLUTION_H_
