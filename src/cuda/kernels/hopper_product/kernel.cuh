// Matrix products and convolutions on sm_90a. They differ only in how a is loaded: a convolution's rows are pixels,
// gathered by TMA for each tap.
//
// Before this file come the prelude, the Epilogue, and in stoker::kernels:
//
//     using Element = ...;          // of a
//     constexpr Tiling kTiling;
//     constexpr int kAxes;          // spatial; 0 for a matrix product
//     constexpr bool kConstantB;
//     Geometry geometry_of(const Arguments&);
#pragma once

#include "cuda/kernels/hopper_product/loads.cuh"
#include "cuda/kernels/hopper_product/stores.cuh"

namespace stoker::kernels {

constexpr int kThreads = kTiling.threads(), kBlocks = kTiling.blocks_per_multiprocessor();

STOKER_DEVICE void produce(const Arguments& arguments, const Share& share, int warp) {
  if (!elect_one()) return;
  if (warp == 0) load_a(arguments.maps[0], share);
  if (warp == 1) load_b(arguments.maps[1], share);
}

STOKER_DEVICE void consume(const Arguments& arguments, const Share& share, int team, const Seat& seat) {
  share.for_tiles(team, kTiling.teams, [&](const Tile& tile, u32 n) {
    TileStores stores(arguments, share, tile, seat);
    if (n < kTiling.teams) {
      wait_for_inputs();
      release_next_kernel();
    }
    stores.load_ahead();
    if (kResident && n < kTiling.teams) wait(shared::resident(), 0);
    Sums sums;
    multiply(sums, share, n, seat);
    if constexpr (kTiling.split > 1) gather(sums, share, tile, seat);
    stores.store(sums);
  });
}

extern "C" __global__ void __launch_bounds__(kThreads, kBlocks)
    stoker_kernel(const __grid_constant__ Arguments arguments) {
  constexpr int kConsumerWarps = kTeamWarps * kTiling.teams;
  const Geometry geometry = geometry_of(arguments);
  const Share share(geometry, arguments.backwards);
  // The shuffle tells the compiler that the warp's lanes agree.
  const u32 warp = __shfl_sync(~0U, threadIdx.x / 32, 0);

  if (warp == kConsumerWarps && elect_one()) {
    prefetch_map(arguments.maps[0]);
    prefetch_map(arguments.maps[1]);
    shared::initialize_barriers();
  }
  __syncthreads();
  if constexpr (kCluster > 1) meet_cluster();

  if (warp >= kConsumerWarps) {
    if constexpr (kTiling.exclusive) shrink_registers<kTiling.producer_registers()>();
    produce(arguments, share, warp - kConsumerWarps);
  } else {
    if constexpr (kTiling.exclusive) grow_registers<kTiling.consumer_registers()>();
    consume(arguments, share, warp / kTeamWarps,
            {static_cast<int>(warp % kTeamWarps), static_cast<int>(threadIdx.x % 32)});
  }
}

}  // namespace stoker::kernels
