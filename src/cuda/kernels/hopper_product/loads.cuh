// The two threads that fill the ring. b has its own, so that weights load while the previous kernel still runs.
#pragma once

#include "cuda/kernels/hopper/tma.cuh"
#include "cuda/kernels/hopper_product/block.cuh"

namespace stoker::kernels {

/// The part of k and of the window that a step covers. k moves fastest.
struct Step {
  const Geometry& geometry;
  int k, tap[3];

  STOKER_DEVICE Step(const Geometry& geometry, u32 number) : geometry(geometry) {
    const u32 blocks = ceil_div(geometry.depth, kDepth), runs = geometry.axes[0].taps / kTiling.taps;
    k = number % blocks * kDepth;
    tap[0] = number / blocks % runs * kTiling.taps;
    tap[1] = number / blocks / runs % geometry.axes[1].taps;
    tap[2] = number / blocks / runs / geometry.axes[1].taps;
  }

  STOKER_DEVICE void advance() {
    k += kDepth;
    if constexpr (kAxes >= 1) carry(k, geometry.depth, tap[0], kTiling.taps);
    if constexpr (kAxes >= 2) carry(tap[0], geometry.axes[0].taps, tap[1], 1);
    if constexpr (kAxes >= 3) carry(tap[1], geometry.axes[1].taps, tap[2], 1);
  }

 private:
  STOKER_DEVICE static void carry(int& digit, int end, int& next, int amount) {
    if (digit >= end) digit = 0, next += amount;
  }
};

STOKER_DEVICE void await_empty(const Cursor& cursor) {
  if (cursor.lap > 0) wait(shared::empty(cursor.stage), cursor.lap - 1);
}

/// Calls `load(step, stage)` for each step of a tile, as soon as the stage is free.
template <class Load>
STOKER_DEVICE void fill_ring(const Share& share, Cursor& cursor, int bytes, const Load& load) {
  Step step(share.geometry, share.first_step);
#pragma unroll 1
  for (u32 i = 0; i < share.steps; ++i, step.advance(), cursor.advance()) {
    await_empty(cursor);
    arrive_expecting(shared::full(cursor.stage), bytes);
    load(step, cursor.stage);
  }
}

STOKER_DEVICE void load_a(const TensorMap& map, const Share& share) {
  const Geometry& geometry = share.geometry;
  Cursor cursor(0);
  share.for_tiles(0, 1, [&](const Tile& tile, u32) {
    const int batch = tile.batch * geometry.a_batch_stride;
    int at[5] = {};
    u32 rest = tile.row;
#pragma unroll
    for (int i = 0; i < kAxes; ++i) {
      const Axis& axis = geometry.axes[i];
      at[1 + i] = static_cast<int>(rest % axis.positions) * axis.stride - axis.before;
      rest /= axis.positions;
    }
    at[1 + kAxes] = rest;

    fill_ring(share, cursor, (share.pitch + kTiling.halo) * kTiling.depth_bytes, [&](const Step& step, u32 stage) {
      // Any earlier, and the compiler puts the arithmetic above after the wait.
      if (cursor.lap == 0 && stage == 0) wait_for_inputs();
      if constexpr (kAxes == 0) {
        load_box<3>(shared::a(stage), map, {step.k, tile.row, batch}, shared::full(stage));
      } else {
        u16 shift[3] = {};
#pragma unroll
        for (int i = 0; i < kAxes; ++i) shift[i] = step.tap[i] * geometry.axes[i].dilation;
        at[0] = batch + step.k;
        load_pixels<kAxes == 0 ? 3 : kAxes + 2>(shared::a(stage), map, at, shift, shared::full(stage));
      }
    });
  });
}

/// One box for each tap of the step. The axes of b's map are k, three that reorder the columns (see Sums), and the
/// slice. Sharers divide the last of the three.
STOKER_DEVICE void load_step_of_b(u8* to, const TensorMap& map, const Share& share, const Tile& tile, const Step& step,
                                  Barrier& barrier) {
  constexpr int kTapBytes = kTiling.columns * kTiling.depth_bytes;
  const Geometry& geometry = share.geometry;
  const int part = share.rank % kTiling.sharers;
  int slice = tile.batch * geometry.b_batch_stride;
#pragma unroll
  for (int i = 0; i < kAxes; ++i) slice += step.tap[i] * geometry.axes[i].slices;
#pragma unroll
  for (int tap = 0; tap < kTiling.taps; ++tap, slice += geometry.axes[0].slices, to += kTapBytes) {
    const int at[5] = {step.k, 0, tile.column / kTiling.width, part * (kTiling.width / 2 / kTiling.sharers), slice};
    if constexpr (kTiling.sharers > 1)
      multicast_box(to + part * (kTapBytes / kTiling.sharers), map, at, barrier, kTiling.sharers);
    else if constexpr (kConstantB && kTiling.reads_b_once)
      load_box_once(to, map, at, barrier);
    else
      load_box<5>(to, map, at, barrier);
  }
}

STOKER_DEVICE void load_b(const TensorMap& map, const Share& share) {
  if constexpr (!kConstantB) wait_for_inputs();
  if constexpr (kResident) {
    arrive_expecting(shared::resident(), kTiling.resident_steps * shared::kBBytes);
    Step step(share.geometry, 0);
#pragma unroll 1
    for (u32 i = 0; i < share.steps; ++i, step.advance())
      load_step_of_b(shared::b(i), map, share, share.tile(0), step, shared::resident());
  } else {
    Cursor cursor(0);
    share.for_tiles(0, 1, [&](const Tile& tile, u32) {
      fill_ring(share, cursor, shared::kBBytes, [&](const Step& step, u32 stage) {
        load_step_of_b(shared::b(stage), map, share, tile, step, shared::full(stage));
      });
    });
    // The block must outlive its sharer's last releases. A barrier of the cluster would not wait for them to land.
    for (int i = 0; kTiling.sharers > 1 && i < kStages; ++i, cursor.advance()) await_empty(cursor);
  }
}

}  // namespace stoker::kernels
