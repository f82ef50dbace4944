#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "plan/device.h"

namespace stoker::engine {

/// Copies on one stream, and is quick with large arrays in ordinary host memory.
///
/// A GPU reaches only pinned memory, and the driver moves other arrays through that on one thread, at a fraction of
/// the bus's speed. Here several threads do so, piece by piece, while the pieces before are on the bus.
class Copier {
 public:
  static constexpr size_t kPieceBytes = size_t{1} << 20;

  Copier(plan::Device& device, plan::Stream stream) : device_(device), stream_(stream) {}

  /// Either address may be the host's or the device's.
  void copy(void* to, const void* from, size_t bytes);

  /// Returns when `from` has been read.
  void upload(void* to, const void* from, size_t bytes);
  /// Returns when `to` has been written.
  void download(void* to, const void* from, size_t bytes);

 private:
  struct Slot {
    void* pinned = nullptr;
    std::unique_ptr<plan::Event> transferred;
  };

  /// What one thread works with. It has one slot while the bus has the other.
  struct Lane {
    plan::Memory memory;
    std::array<Slot, 2> slots;
  };

  /// Makes the lanes that a copy of this size keeps busy, and returns how many those are.
  size_t open_lanes(size_t bytes);

  plan::Device& device_;
  plan::Stream stream_;
  std::mutex mutex_;
  std::vector<Lane> lanes_;
};

}  // namespace stoker::engine
