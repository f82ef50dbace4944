#pragma once

#include_next "cuda/kernels/hopper/sync.cuh"

namespace stoker::emulator {

/// What a Barrier's 64 bits hold.
struct BarrierState {
  int bytes;  ///< Announced and still to come; negative if they came first.
  short pending;
  unsigned short arrivals : 15;
  unsigned short parity : 1;

  static BarrierState& at(unsigned address) { return *reinterpret_cast<BarrierState*>(shared_pointer(address, 8)); }

  void count(int arrived, int announced_bytes) {
    if (pending < arrived || pending < 0) trap("an mbarrier was not initialised, or has too many arrivals");
    pending -= arrived;
    bytes += announced_bytes;
    if (pending != 0 || bytes != 0) return;
    pending = arrivals;
    parity = !parity;
  }
};

}  // namespace stoker::emulator

namespace stoker::kernels {

inline u32 shared_offset(const void* pointer) { return emulator::shared_address(pointer); }
inline u32 shared_offset(const void* pointer, int rank) {
  return emulator::shared_address_in(shared_offset(pointer), rank);
}

inline bool elect_one() {
  __syncwarp();
  return emulator::lane() == 0;
}

inline void initialize(Barrier& barrier, int arrivals) {
  emulator::BarrierState::at(shared_offset(&barrier)) = {0, static_cast<i16>(arrivals), static_cast<u16>(arrivals), 0};
}
inline void publish_barriers() {}

inline void arrive_expecting(Barrier& barrier, int bytes) {
  emulator::BarrierState::at(shared_offset(&barrier)).count(1, bytes);
}
inline void arrive(Barrier& barrier) { arrive_expecting(barrier, 0); }
inline void arrive_in_block(Barrier& barrier, int rank) {
  emulator::BarrierState::at(shared_offset(&barrier, rank)).count(1, 0);
}

inline void wait(Barrier& barrier, u32 phase) {
  const auto& state = emulator::BarrierState::at(shared_offset(&barrier));
  emulator::wait_until("an mbarrier", [&] { return state.parity != (phase & 1); });
}

inline void send(Pack<f32, 4>* to, const Pack<f32, 4>& value, Barrier& barrier, int rank) {
  *reinterpret_cast<Pack<f32, 4>*>(emulator::shared_pointer(shared_offset(to, rank), sizeof value)) = value;
  emulator::BarrierState::at(shared_offset(&barrier, rank)).count(0, -int{sizeof value});
}

inline void meet_cluster() {
  emulator::cluster_arrive();
  emulator::cluster_wait();
}

template <int kCount>
void shrink_registers() {
  static_assert(kCount % 8 == 0 && kCount >= 24 && kCount <= 256);
  emulator::together<emulator::kWarpgroup>(emulator::thread_state<char>(), [](char* const*) {});
}
template <int kCount>
void grow_registers() {
  shrink_registers<kCount>();
}

}  // namespace stoker::kernels
