#pragma once

#include_next "cuda/kernels/common.cuh"

namespace stoker::kernels {

inline void wait_for_inputs() { emulator::wait_for_previous_kernel(); }
inline void release_next_kernel() {}
inline u64 read_clock() { return 0; }  // so that a run can be repeated
inline u8* dynamic_shared() { return emulator::dynamic_shared_memory(); }

inline const emulator::TensorLayout& layout_of(const TensorMap& map) {
  return *reinterpret_cast<const emulator::TensorLayout*>(map.opaque[0]);
}

}  // namespace stoker::kernels
