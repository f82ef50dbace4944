// Copies from global to shared memory by the tensor memory accelerator. One thread issues a copy, and its bytes count
// on a barrier, those that lie outside the tensor and become zero too. Coordinates are innermost first.
#pragma once

#include "cuda/kernels/hopper/sync.cuh"

#ifndef STOKER_EMULATED

namespace stoker::kernels {

STOKER_DEVICE void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

// Every form takes the same operands, and names those that it needs: coordinates from %3 on, and extras from %8 on.
#define STOKER_TMA(rank, mode, multicast, coordinates, extras, extra)                                                \
  asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes" multicast \
               " [%0], [%1, {" coordinates "}], [%2]" extras ";" ::"r"(shared_offset(to)),                           \
               "l"(&map), "r"(shared_offset(&barrier)), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]),  \
               "h"(extra[0]), "h"(extra[1]), "h"(extra[2])                                                           \
               : "memory")

/// The box that starts `at`.
template <int kRank>
STOKER_DEVICE void load_box(void* to, const TensorMap& map, const int (&at)[5], Barrier& barrier) {
  static_assert(kRank >= 3 && kRank <= 5);
  const u16 none[3] = {};
  if constexpr (kRank == 3) STOKER_TMA("3d", "", "", "%3, %4, %5", "", none);
  if constexpr (kRank == 4) STOKER_TMA("4d", "", "", "%3, %4, %5, %6", "", none);
  if constexpr (kRank == 5) STOKER_TMA("5d", "", "", "%3, %4, %5, %6, %7", "", none);
}

/// A box of rank 5, to the same place and barrier in each of the cluster's first `blocks` blocks.
STOKER_DEVICE void multicast_box(void* to, const TensorMap& map, const int (&at)[5], Barrier& barrier, int blocks) {
  const u16 mask[3] = {static_cast<u16>((1 << blocks) - 1)};
  STOKER_TMA("5d", "", ".multicast::cluster", "%3, %4, %5, %6, %7", ", %8", mask);
}

/// Through an im2col map: the pixels that one tap sees as the window moves on from `at`, which is a channel, the
/// window's corner and an image. The tap lies `shift` from the corner.
template <int kRank>
STOKER_DEVICE void load_pixels(void* to, const TensorMap& map, const int (&at)[5], const u16 (&shift)[3],
                               Barrier& barrier) {
  static_assert(kRank >= 3 && kRank <= 5);
  if constexpr (kRank == 3) STOKER_TMA("3d", ".im2col", "", "%3, %4, %5", ", {%8}", shift);
  if constexpr (kRank == 4) STOKER_TMA("4d", ".im2col", "", "%3, %4, %5, %6", ", {%8, %9}", shift);
  if constexpr (kRank == 5) STOKER_TMA("5d", ".im2col", "", "%3, %4, %5, %6, %7", ", {%8, %9, %10}", shift);
}

#undef STOKER_TMA

/// Loads a box of rank 5 that will not be needed again soon, so L2 gives it up first.
STOKER_DEVICE void load_box_once(void* to, const TensorMap& map, const int (&at)[5], Barrier& barrier) {
  asm volatile(
      "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%3, %4, %5, %6, %7}], [%2], policy; }" ::"r"(shared_offset(to)),
      "l"(&map), "r"(shared_offset(&barrier)), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4])
      : "memory");
}

}  // namespace stoker::kernels

#endif
