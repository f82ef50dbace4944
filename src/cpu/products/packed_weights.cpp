#include "cpu/products/packed_weights.h"

#include <utility>

#include "base/budget.h"
#include "base/os.h"
#include "plan/arena.h"

namespace stoker::cpu {

PackedWeights::PackedWeights() : room_(budget_from_environment("STOKER_CPU_PACKED_MIB", 512)) {}

PackedWeights::Copy PackedWeights::find(const void* source, const std::string& layout, size_t count,
                                        const Packer& pack) {
  const Key key{source, layout};
  const size_t bytes = count * sizeof(float);
  const std::lock_guard lock(mutex_);
  if (const auto found = copies_.find(key); found != copies_.end())
    if (Copy copy = found->second.lock()) return copy;
  if (bytes == 0 || bytes > room_) return nullptr;

  std::shared_ptr<std::byte> pages = allocate(bytes);
  auto* const packed = reinterpret_cast<float*>(pages.get());
  pack(packed);
  room_ -= bytes;
  Copy copy(packed, [pages = std::move(pages), store = shared_from_this(), key, bytes](const float*) mutable {
    pages.reset();
    std::exchange(store, nullptr)->forget(key, bytes);
  });
  copies_[key] = copy;
  return copy;
}

// Small copies share huge pages: each run reads them all once, and would miss the TLB on every small page.
std::shared_ptr<std::byte> PackedWeights::allocate(size_t bytes) {
  constexpr size_t kSlabBytes = 32 << 20;
  if (bytes > kSlabBytes / 4) return os::allocate_pages(bytes);
  std::shared_ptr<std::byte> slab = slab_.lock();
  if (!slab || used_of_slab_ + bytes > kSlabBytes) {
    slab_ = slab = os::allocate_pages(kSlabBytes);
    used_of_slab_ = 0;
  }
  return {slab, slab.get() + std::exchange(used_of_slab_, used_of_slab_ + plan::aligned(bytes))};
}

void PackedWeights::forget(const Key& key, size_t bytes) {
  const std::lock_guard lock(mutex_);
  room_ += bytes;
  if (const auto found = copies_.find(key); found != copies_.end() && found->second.expired()) copies_.erase(found);
}

const float* KeptWeights::find(const void* source, size_t count, const PackedWeights::Packer& pack) const {
  const std::lock_guard lock(mutex_);
  auto found = copies_.find(source);
  if (found == copies_.end()) found = copies_.emplace(source, store_->find(source, layout_, count, pack)).first;
  return found->second.get();
}

}  // namespace stoker::cpu
