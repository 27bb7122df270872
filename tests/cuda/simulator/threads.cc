#include "tests/cuda/simulator/threads.h"

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "tests/cuda/simulator/core.h"
#include "tests/cuda/simulator/host.h"

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace cudasim {
namespace {

struct Fiber {
  void* host;
  bool ended = false;
};

// The simulator's lock guards these.
Fiber* running = nullptr;
const std::function<void()>* body = nullptr;

Fiber& Start(unsigned thread) {
  static auto* const kFibers = new std::deque<Fiber>;
  const auto entry = [] {
    while (true) {
      (*body)();
      running->ended = true;
      LeaveFiber();
    }
  };
  while (kFibers->size() <= thread) kFibers->push_back({MakeFiber(entry)});
  Fiber& fiber = (*kFibers)[thread];
  fiber.ended = false;
  return fiber;
}

uint3 Position(unsigned turn, dim3 size) {
  const unsigned index = settings().reverse_threads ? size.x * size.y * size.z - 1 - turn : turn;
  return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

void Resume(Fiber& fiber, unsigned turn) {
  threadIdx = Position(turn, blockDim);
  running = &fiber;
  EnterFiber(fiber.host);
  running = nullptr;
}

// Returns whether the block met a barrier. If its first thread ends without one, it is the only one
// that has run.
bool RunBlockOnFibers(unsigned threads) {
  std::vector<Fiber*> fibers = {&Start(0)};
  Resume(*fibers[0], 0);
  if (fibers[0]->ended) return false;
  for (unsigned turn = 1; turn < threads; ++turn) Resume(*fibers.emplace_back(&Start(turn)), turn);
  while (true) {
    const auto ended = std::count_if(fibers.begin(), fibers.end(),
                                     [](const Fiber* fiber) { return fiber->ended; });
    if (ended == threads) return true;
    if (ended != 0) Violation("only some threads of a block reached __syncthreads()");
    for (unsigned turn = 0; turn < threads; ++turn) Resume(*fibers[turn], turn);
  }
}

}  // namespace

void RunGrid(dim3 grid, dim3 block, const std::function<void()>& thread) {
  body = &thread;
  blockDim = block;
  gridDim = grid;
  const unsigned threads = block.x * block.y * block.z;
  // Once a thread has ended without a barrier, plain calls will do for all the others.
  bool fibers = true;
  for (unsigned turn = 0; turn < grid.x * grid.y * grid.z; ++turn) {
    blockIdx = Position(turn, grid);
    const unsigned first = fibers ? 1 : 0;
    fibers = fibers && RunBlockOnFibers(threads);
    for (unsigned i = first; !fibers && i < threads; ++i) {
      threadIdx = Position(i, block);
      thread();
    }
  }
}

}  // namespace cudasim

void __syncthreads() {
  if (cudasim::running == nullptr) cudasim::Violation("only some threads reached __syncthreads()");
  cudasim::LeaveFiber();
}

float __shfl_xor_sync(unsigned mask, float value, int distance) {
  constexpr int kWarp = 32;
  if (mask != ~0U || distance >= kWarp)
    cudasim::Violation("a shuffle that is not within whole warps");
  static std::array<float, 1024> values;
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  values[thread] = value;
  __syncthreads();
  const float other = values[thread ^ static_cast<unsigned>(distance)];
  __syncthreads();
  return other;
}
