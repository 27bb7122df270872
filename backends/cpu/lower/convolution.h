// The backend's own convolutions of one group. A dense layer is one, and so is the input gradient
// of another.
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

  // Weights that other nodes read too are most likely being trained.
  bool RepacksEachRun() const { return weights->input_index < 0 || weights->consumers.size() > 1; }
  // Says how it reads its weights, for Lowering::Derive().
  std::string Recipe(const char* form) const;

  Window window;
  int64_t batch;
  int64_t inputs;
  int64_t outputs;
  BufferId x;  // Channels-last.
  // The taps of one pair of channels are next to each other, perhaps in reverse.
  const Value* weights;
  int64_t output_stride;
  int64_t input_stride;
  bool reversed = false;
};

// Divides a convolution among the threads. It has `units` per image, such as lines, each of which
// is `rows` rows of a matrix product. Threads take whole images if those bring rows enough for the
// weights that they stream; or else units, or output channels if the weights outweigh the images.
class Division {
 public:
  struct Share {
    int64_t begin;  // Units, counted from where the frame's buffers start.
    int64_t end;
    int64_t first_channel;
    int64_t channels;
  };

  Division(const Lowering& to, const Convolution& conv, int64_t units, int64_t rows,
           int64_t weight_count);

  // With its rows or shares, and with the input as its first read.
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

// Derives the packed B of a MatrixProduct whose rows are the floats of Patches::Taps().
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
