#include "tests/cuda/simulator/threads.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "tests/cuda/simulator/core.h"

uint3 threadIdx;
uint3 blockIdx;
dim3 blockDim;

namespace cudasim {
namespace {

struct Fiber {
  ucontext_t context;
  bool ended;
  std::array<char, 1 << 16> stack;
};

// The simulator's lock guards these.
ucontext_t scheduler;
Fiber* running = nullptr;
const std::function<void()>* body = nullptr;

Fiber& Start(unsigned thread) {
  static auto* const kFibers = new std::vector<std::unique_ptr<Fiber>>;
  while (kFibers->size() <= thread) getcontext(&kFibers->emplace_back(new Fiber)->context);
  Fiber& fiber = *(*kFibers)[thread];
  fiber.ended = false;
  fiber.context.uc_stack = {fiber.stack.data(), 0, fiber.stack.size()};
  fiber.context.uc_link = &scheduler;
  const auto entry = [] {
    (*body)();
    running->ended = true;
  };
  makecontext(&fiber.context, entry, 0);
  return fiber;
}

uint3 Position(unsigned turn, dim3 size) {
  const unsigned index = settings().reverse_threads ? size.x * size.y * size.z - 1 - turn : turn;
  return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

void Resume(Fiber& fiber, unsigned turn) {
  threadIdx = Position(turn, blockDim);
  running = &fiber;
  swapcontext(&scheduler, &fiber.context);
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
  swapcontext(&cudasim::running->context, &cudasim::scheduler);
}
