#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace stoker::cpu {

/// A device's copies of weights in the order that its kernels read them. The engine keeps the originals too, so the
/// copies have a budget: a large model must not take twice its size.
class PackedWeights : public std::enable_shared_from_this<PackedWeights> {
 public:
  using Copy = std::shared_ptr<const float>;
  /// It is given zeros to fill.
  using Packer = std::function<void(float*)>;

  PackedWeights();

  /// The copy of this layout of what lies at `source`, shared by all who hold it; or null, if the budget is spent.
  Copy find(const void* source, const std::string& layout, size_t count, const Packer& pack);

 private:
  using Key = std::pair<const void*, std::string>;

  std::shared_ptr<std::byte> allocate(size_t bytes);
  void forget(const Key& key, size_t bytes);

  std::recursive_mutex mutex_;
  size_t room_;
  std::weak_ptr<std::byte> slab_;
  size_t used_of_slab_ = 0;
  std::map<Key, std::weak_ptr<const float>> copies_;
};

/// One kernel's copies. It runs every Group that does the same work, so it meets the weights of each.
class KeptWeights {
 public:
  KeptWeights(std::shared_ptr<PackedWeights> store, std::string layout)
      : store_(std::move(store)), layout_(std::move(layout)) {}

  const float* find(const void* source, size_t count, const PackedWeights::Packer& pack) const;

 private:
  std::shared_ptr<PackedWeights> store_;
  std::string layout_;
  mutable std::mutex mutex_;
  mutable std::map<const void*, PackedWeights::Copy> copies_;
};

}  // namespace stoker::cpu
