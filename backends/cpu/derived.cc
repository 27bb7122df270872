#include "backends/cpu/derived.h"

#include <utility>

#include "common/guard.h"
#include "runtime/host_memory.h"

namespace tinyrt::cpu {

bool Derived::NeedsFilling(DerivedStore& store, uint64_t key, size_t bytes) {
  if (key != 0 && key == key_) return false;
  changes_ = changes_ || key == 0 || key_ != 0;
  if (std::exchange(shared_, false)) {
    // While we hold the lock, no other program can take the block from the store, so a block that
    // only we use can be withdrawn and overwritten.
    const std::lock_guard lock(store.mutex_);
    if (block_.use_count() == 1) {
      store.blocks_.erase(key_);
    } else {
      block_ = nullptr;
    }
  }
  key_ = 0;
  if (!changes_) {
    const std::lock_guard lock(store.mutex_);
    const auto found = store.blocks_.find(key);
    if (std::shared_ptr<void> block =
            found != store.blocks_.end() ? found->second.lock() : nullptr) {
      block_ = std::move(block);
      key_ = key;
      shared_ = true;
      return false;
    }
  }
  if (block_ == nullptr) {
    absl::StatusOr<std::shared_ptr<void>> memory = AllocateHostMemory(bytes);
    if (!memory.ok()) throw plugin::Failure(MessageOf(memory.status()), TINYRT_OUT_OF_MEMORY);
    block_ = *std::move(memory);
  }
  return true;
}

void Derived::Filled(DerivedStore& store, uint64_t key) {
  key_ = key;
  if (changes_) return;
  const std::lock_guard lock(store.mutex_);
  if (store.blocks_.size() >= store.sweep_at_) {
    std::erase_if(store.blocks_, [](const auto& entry) { return entry.second.expired(); });
    store.sweep_at_ = 2 * store.blocks_.size();
  }
  // Another thread may have stored a block for this key meanwhile. If so, use that block.
  if (std::shared_ptr<void> other = store.blocks_[key].lock()) block_ = std::move(other);
  store.blocks_[key] = block_;
  shared_ = true;
}

}  // namespace tinyrt::cpu
