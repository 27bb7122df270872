// Memory that programs derive from weights, such as their packed forms. Plans for other shapes and
// sessions on other threads find it here, so a model is packed once.
#ifndef TINYRT_BACKENDS_CPU_DERIVED_H_
#define TINYRT_BACKENDS_CPU_DERIVED_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace tinyrt::cpu {

// The blocks of one device, by a hash of what they hold. It keeps none of them alive.
class DerivedStore {
 private:
  friend class Derived;

  std::mutex mutex_;
  std::map<uint64_t, std::weak_ptr<void>> blocks_;
  size_t sweep_at_ = 0;  // Expired entries are removed when there are this many in all.
};

// One program's hold on a block.
class Derived {
 public:
  void* data() const { return block_.get(); }

  // False if the block now holds the contents that `key` stands for. Otherwise it is this holder's
  // alone, and is to be filled. A key of 0 stands for nothing.
  bool NeedsFilling(DerivedStore& store, uint64_t key, size_t bytes);
  void Filled(DerivedStore& store, uint64_t key);

 private:
  std::shared_ptr<void> block_;
  uint64_t key_ = 0;
  bool shared_ = false;
  // Weights that have changed once are being trained: sharing them would allocate at every step.
  bool changes_ = false;
};

}  // namespace tinyrt::cpu

#endif  // TINYRT_BACKENDS_CPU_DERIVED_H_
