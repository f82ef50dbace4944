#include "engine/copier.h"

#include <algorithm>
#include <cstring>

#include "base/os.h"
#include "base/threads.h"
#include "cuda/device.h"

namespace stoker::engine {
namespace {

constexpr size_t kMostLanes = 8;
constexpr size_t kFewestPieces = 2;

}  // namespace

void Copier::copy(void* to, const void* from, size_t bytes) {
  if (bytes >= kFewestPieces * kPieceBytes && device_.target().is_gpu() && !device_.is_capturing(stream_)) {
    if (cuda::is_pageable(from) && cuda::is_gpu_memory(to)) return upload(to, from, bytes);
    if (cuda::is_pageable(to) && cuda::is_gpu_memory(from)) return download(to, from, bytes);
  }
  device_.copy(to, from, bytes, stream_);
}

void Copier::upload(void* to, const void* from, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const size_t lanes = open_lanes(bytes);
  os::parallel_for(static_cast<int64_t>(lanes), [&](size_t lane) {
    for (size_t turn = 0, offset = lane * kPieceBytes; offset < bytes; ++turn, offset += lanes * kPieceBytes) {
      const Slot& slot = lanes_[lane].slots[turn % 2];
      const size_t size = std::min(kPieceBytes, bytes - offset);
      slot.transferred->synchronize();
      std::memcpy(slot.pinned, static_cast<const std::byte*>(from) + offset, size);
      device_.copy(static_cast<std::byte*>(to) + offset, slot.pinned, size, stream_);
      slot.transferred->record(stream_);
    }
  });
}

void Copier::download(void* to, const void* from, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const size_t lanes = open_lanes(bytes);
  const auto fetch = [&](const Slot& slot, size_t offset) {
    if (offset >= bytes) return;
    device_.copy(slot.pinned, static_cast<const std::byte*>(from) + offset, std::min(kPieceBytes, bytes - offset),
                 stream_);
    slot.transferred->record(stream_);
  };
  for (size_t piece = 0; piece < 2 * lanes; ++piece)
    fetch(lanes_[piece % lanes].slots[piece / lanes], piece * kPieceBytes);
  if (lanes > 0) lanes_[0].slots[0].transferred->synchronize();  // One thread waits for the work before the copy.
  os::parallel_for(static_cast<int64_t>(lanes), [&](size_t lane) {
    for (size_t turn = 0, offset = lane * kPieceBytes; offset < bytes; ++turn, offset += lanes * kPieceBytes) {
      const Slot& slot = lanes_[lane].slots[turn % 2];
      slot.transferred->synchronize();
      std::memcpy(static_cast<std::byte*>(to) + offset, slot.pinned, std::min(kPieceBytes, bytes - offset));
      fetch(slot, offset + 2 * lanes * kPieceBytes);
    }
  });
}

size_t Copier::open_lanes(size_t bytes) {
  const size_t pieces = (bytes + kPieceBytes - 1) / kPieceBytes;
  const size_t lanes = std::min({pieces, kMostLanes, static_cast<size_t>(os::thread_count())});
  while (lanes_.size() < lanes) {
    const plan::Memory memory = device_.allocate_pinned(2 * kPieceBytes);
    const auto slot_at = [&](size_t offset) {
      return Slot{static_cast<std::byte*>(memory.get()) + offset, device_.create_event()};
    };
    lanes_.push_back({memory, {slot_at(0), slot_at(kPieceBytes)}});
  }
  return lanes;
}

}  // namespace stoker::engine
