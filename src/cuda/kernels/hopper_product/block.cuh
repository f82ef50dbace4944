// What all warps of a block agree on: its tiles, the steps of each, and its shared memory.
#pragma once

#include "cuda/kernels/hopper/sync.cuh"

namespace stoker::kernels {

constexpr int kStages = kTiling.stages;
constexpr int kDepth = kTiling.depth_bytes / sizeof(Element);
constexpr int kCluster = kTiling.cluster();
constexpr int kTeamWarps = 4 * kTiling.warpgroups;
constexpr bool kResident = kTiling.resident_steps != 0;

STOKER_DEVICE u32 ceil_div(u32 a, u32 b) { return (a + b - 1) / b; }

struct Tile {
  int batch, row, column;
};

/// A block's part of the work.
struct Share {
  const Geometry& geometry;
  bool backwards;
  int rank;  ///< In the cluster.
  int pitch;
  u32 first_step, steps;

  STOKER_DEVICE Share(const Geometry& geometry, bool backwards)
      : geometry(geometry),
        backwards(backwards),
        rank(blockIdx.x % kCluster),
        pitch(Tiling(kTiling).pitch<u32>(geometry.rows)) {
    const Axis(&axes)[3] = geometry.axes;
    const u32 all = ceil_div(geometry.depth, kDepth) * (axes[0].taps / kTiling.taps) * axes[1].taps * axes[2].taps;
    const u32 part = rank % kTiling.split;
    first_step = part * all / kTiling.split;
    steps = all % kTiling.split == 0 ? all / kTiling.split : (part + 1) * all / kTiling.split - first_step;
  }

  /// Calls `work(tile, n)` for every `stride`-th of the block's tiles, from number `first` on.
  template <class Work>
  STOKER_DEVICE void for_tiles(u32 first, u32 stride, const Work& work) const {
    if constexpr (kTiling.persistent) {
#pragma unroll 1
      for (u32 n = first; position(n) < tiles(); n += stride) work(tile(n), n);
    } else {
      work(tile(0), 0);
    }
  }

  STOKER_DEVICE Tile tile(u32 n) const {
    const u32 at = backwards ? tiles() - 1 - position(n) : position(n), panel = geometry.panel;
    const u32 row = at / panel % down() * kTiling.sharers + rank % kTiling.sharers;
    const u32 strip = at / panel / down() * panel + at % panel;
    const u32 batch = geometry.batches == 1 ? 0 : strip / across(), column = strip - batch * across();
    return {static_cast<int>(batch), static_cast<int>(row * pitch), static_cast<int>(column * kTiling.columns)};
  }

 private:
  STOKER_DEVICE u32 down() const { return ceil_div(geometry.rows, kTiling.rows * kTiling.sharers); }
  STOKER_DEVICE u32 across() const { return ceil_div(geometry.columns, kTiling.columns); }
  STOKER_DEVICE u32 tiles() const { return geometry.batches * down() * across(); }
  STOKER_DEVICE static u32 position(u32 n) { return blockIdx.x / kCluster + n * (gridDim.x / kCluster); }
};

/// A place in the ring. Each lap completes one phase of the stage's two barriers.
struct Cursor {
  u32 stage, lap;

  STOKER_DEVICE explicit Cursor(u32 steps_before) : stage(steps_before % kStages), lap(steps_before / kStages) {}

  STOKER_DEVICE void advance() {
    if (++stage == kStages) stage = 0, ++lap;
  }
};

namespace shared {

constexpr int kABytes = kTiling.a_bytes(), kBBytes = kTiling.b_bytes(), kBandBytes = kTiling.band_bytes();
constexpr int kBOffset = kTiling.b_offset(), kInboxOffset = kTiling.inbox_offset();
constexpr int kBarriersOffset = kTiling.barriers_offset();

STOKER_DEVICE u8* a(u32 stage) { return dynamic_shared() + stage * kABytes; }
STOKER_DEVICE u8* b(u32 stage) { return dynamic_shared() + kBOffset + stage * kBBytes; }
/// The other blocks' sums for the band that starts at this row of the tile.
STOKER_DEVICE Pack<f32, 4>* inbox(u32 row) {
  return reinterpret_cast<Pack<f32, 4>*>(dynamic_shared() + kInboxOffset + row / (8 * kTiling.split) * kBandBytes);
}

STOKER_DEVICE Barrier* barriers() { return reinterpret_cast<Barrier*>(dynamic_shared() + kBarriersOffset); }
/// The stage's operands have arrived.
STOKER_DEVICE Barrier& full(u32 stage) { return barriers()[stage]; }
/// Every sharer has multiplied them.
STOKER_DEVICE Barrier& empty(u32 stage) { return barriers()[kStages + stage]; }
/// The team before this one has begun its last step.
STOKER_DEVICE Barrier& turn(u32 team) { return barriers()[2 * kStages + team]; }
/// The resident b has arrived.
STOKER_DEVICE Barrier& resident() { return barriers()[2 * kStages + kTiling.teams]; }
/// The row's inbox is full.
STOKER_DEVICE Barrier& delivered(u32 row) { return (&resident())[1 + row / (8 * kTiling.split)]; }

STOKER_DEVICE void initialize_barriers() {
#pragma unroll
  for (int stage = 0; stage < kStages; ++stage) {
    initialize(full(stage), kResident ? 1 : 2);
    initialize(empty(stage), kTeamWarps * kTiling.sharers);
  }
  for (int team = 0; kTiling.teams > 1 && team < kTiling.teams; ++team) initialize(turn(team), kTeamWarps);
  if constexpr (kResident) initialize(resident(), 1);
  for (int row = 0; kTiling.split > 1 && row < kTiling.rows; row += 8 * kTiling.split) {
    initialize(delivered(row), 1);
    arrive_expecting(delivered(row), kBandBytes);
  }
  publish_barriers();
}

}  // namespace shared

}  // namespace stoker::kernels
