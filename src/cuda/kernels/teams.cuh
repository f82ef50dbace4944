// Reductions across a team of threads.
#pragma once

#include "cuda/kernels/vectors.cuh"

namespace stoker::kernels {

/// Leaves every member with the combination of all members' values. A team is kMembers threads, kSpacing apart; both
/// are powers of two. Teams that are wider than a warp must fill the block. Every thread of the block calls it.
template <int kMembers, int kSpacing, class T, int kCount, class Combine>
STOKER_DEVICE void combine_in_team(T (&values)[kCount], T identity, Combine combine) {
  constexpr int kSpan = kMembers * kSpacing;
  const auto combine_in_warp = [&] {
#pragma unroll
    for (int distance = kSpacing; distance < (kSpan < 32 ? kSpan : 32); distance *= 2) {
      STOKER_LANES(kCount)
      values[lane] = combine(values[lane], static_cast<T>(__shfl_xor_sync(~0U, +values[lane], distance)));
    }
  };
  combine_in_warp();
  if constexpr (kSpan > 32) {
    constexpr int kWarps = kSpan / 32;
    __shared__ T partial[kCount][kWarps * kSpacing];
    const int in_warp = threadIdx.x % 32;
    __syncthreads();  // an earlier call may still be reading
    if (in_warp < kSpacing) STOKER_LANES(kCount) partial[lane][threadIdx.x / 32 * kSpacing + in_warp] = values[lane];
    __syncthreads();
    STOKER_LANES(kCount) values[lane] = identity;
#pragma unroll
    for (int first = 0; first < kWarps * kSpacing; first += 32)
      if (first + in_warp < kWarps * kSpacing)
        STOKER_LANES(kCount) values[lane] = combine(values[lane], partial[lane][first + in_warp]);
    combine_in_warp();
  }
}

}  // namespace stoker::kernels
