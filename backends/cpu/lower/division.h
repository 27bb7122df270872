// Divides a convolution among the threads.
#ifndef TINYRT_BACKENDS_CPU_LOWER_DIVISION_H_
#define TINYRT_BACKENDS_CPU_LOWER_DIVISION_H_

#include <cstdint>
#include <optional>

#include "backends/cpu/lower/convolution.h"

namespace tinyrt::cpu {

// Threads take whole images if each gets enough rows to pay for its pass over the weights. With one
// image and weights that stay in the cache, they take lines, and the step can join a chain.
// Otherwise the shares are a grid of rows by output channels. Each thread then owns a part of the
// rows, which it probably wrote itself, unless the rows are so few that reading all of the weights
// would cost more than reading all of the input.
class Division {
 public:
  struct Work {
    int64_t units;  // In one image: output lines, or Winograd tiles.
    int64_t rows;   // Of the matrix product, in one unit.
    size_t weight_bytes;
    // If the units are lines, how they read the input's. A share of a few channels is then as
    // efficient as one of many.
    std::optional<WindowAxis> lines = {};
  };
  struct Share {
    int64_t begin;  // A range of units, counted from the start of the frame's input.
    int64_t end;
    int64_t origin;  // The unit at which the frame's output starts.
    int64_t first_channel;
    int64_t channels;
  };

  Division(const Lowering& to, const Convolution& conv, const Work& work);

  // A step that is set up for this division, with the convolution's input as its first read.
  Step NewStep(const Convolution& conv) const;
  Share ShareOf(const Frame& f) const;

 private:
  enum class By { kImages, kLines, kGrid };

  void PlanGrid(int64_t threads, int64_t multiplications);

  By by_ = By::kGrid;
  Work work_;
  int64_t batch_;
  int64_t channels_;
  int64_t column_unit_;  // Channels are divided in multiples of this, and best of `strip_`.
  int64_t strip_;
  int64_t least_rows_ = 1;
  // The grid has a part for each thread, or several, and the columns of each part are cut further.
  int row_parts_ = 1;
  int column_parts_ = 1;
  int cuts_ = 1;
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_LOWER_DIVISION_H_
