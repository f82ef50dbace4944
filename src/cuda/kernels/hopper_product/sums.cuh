// The main loop, and the sums that it leaves in registers.
#pragma once

#include "cuda/kernels/hopper/wgmma.cuh"
#include "cuda/kernels/hopper_product/block.cuh"

namespace stoker::kernels {

constexpr int kRowBlocks = kTiling.rows / kTiling.warpgroups / 64;
constexpr int kBands = 2 * kRowBlocks;
constexpr int kSpan = kTiling.width < 2 ? 2 : kTiling.width;
constexpr int kChunks = kTiling.columns / (4 * kSpan);

/// A thread's place in its team.
struct Seat {
  int warp, lane;

  /// The first of the 8 rows in one of the warp's bands. Four lanes share each row.
  STOKER_DEVICE int first_row(int band) const {
    return (warp / 4 * kRowBlocks + band / 2) * 64 + warp % 4 * 16 + band % 2 * 8;
  }
};

/// wgmma gives a thread pairs of columns, 8 apart. b's tensor map reorders the columns on their way to shared memory,
/// so that those pairs join up: of each chunk of 4 * kSpan columns, lane l holds the kSpan from l % 4 * kSpan on. The
/// epilogue then moves whole vectors straight from registers.
struct Sums {
  f32 blocks[kRowBlocks][kTiling.columns / 2];

  STOKER_DEVICE f32& at(int band, int chunk, int column) {
    return blocks[band / 2][4 * (column / 2 * kChunks + chunk) + 2 * (band % 2) + column % 2];
  }
  /// The same sums, as one list for each band.
  STOKER_DEVICE f32& at(int band, int i) { return at(band, i / kSpan, i % kSpan); }
};

/// Lets the loading threads of every sharer use the stage again.
STOKER_DEVICE void release(u32 stage, const Seat& seat) {
  if (seat.lane >= kTiling.sharers) return;
  if constexpr (kTiling.sharers > 1)
    arrive_in_block(shared::empty(stage), seat.lane);
  else
    arrive(shared::empty(stage));
}

/// Sums the block's tile number `n`.
STOKER_DEVICE void multiply(Sums& sums, const Share& share, u32 n, const Seat& seat) {
  constexpr int kRowBytes = kTiling.depth_bytes;
  const MatrixDescriptor first_a = describe_rows<kRowBytes>(shared::a(0)) + seat.warp / 4 * kRowBlocks * 64 * kRowBytes;
  const MatrixDescriptor first_b = describe_rows<kRowBytes>(shared::b(0));
  const int tap_rows = share.geometry.axes[0].dilation;

  if (kTiling.teams > 1 && n > 0) wait(shared::turn(n % kTiling.teams), (n - 1) / kTiling.teams);
  SumOf<Element> blocks[kRowBlocks][kTiling.columns / 2];
  Cursor cursor(n * share.steps);
  u32 previous = 0;
#pragma unroll 1
  for (u32 step = 0; step < share.steps; ++step, cursor.advance()) {
    const MatrixDescriptor a = first_a + cursor.stage * shared::kABytes;
    const MatrixDescriptor b = first_b + (kResident ? step : cursor.stage) * shared::kBBytes;
    wait(shared::full(cursor.stage), cursor.lap);
    begin_products();
#pragma unroll
    for (int tap = 0; tap < kTiling.taps; ++tap) {
#pragma unroll
      for (int k = 0; k < kRowBytes; k += 32) {
#pragma unroll
        for (int block = 0; block < kRowBlocks; ++block)
          wgmma<Element>(blocks[block], a + ((64 * block + tap * tap_rows) * kRowBytes + k),
                         b + (tap * kTiling.columns * kRowBytes + k), step > 0 || tap > 0 || k > 0);
      }
    }
    commit_products();
    await_products<1>();
    if (step > 0) release(previous, seat);
    previous = cursor.stage;
  }
  if (kTiling.teams > 1 && seat.lane == 0) arrive(shared::turn((n + 1) % kTiling.teams));
  await_products<0>();
  if constexpr (kTiling.persistent) release(previous, seat);
#pragma unroll
  for (int block = 0; block < kRowBlocks; ++block) {
    pin(blocks[block]);
#pragma unroll
    for (int i = 0; i < kTiling.columns / 2; ++i) sums.blocks[block][i] = static_cast<f32>(blocks[block][i]);
  }
}

/// Under a split, the block of the cluster that finishes the band which starts at this row of the tile.
STOKER_DEVICE int owner_of(u32 row) { return row / 8 % kTiling.split; }

/// Adds up the cluster's sums, each band's in its owner and in a fixed order.
STOKER_DEVICE void gather(Sums& sums, const Share& share, const Tile& tile, const Seat& seat) {
  constexpr int kPacks = kTiling.columns / 16;
  const int rows_left = min(share.geometry.rows - tile.row, share.pitch);
#pragma unroll
  for (int band = 0; band < kBands; ++band) {
    const int row = seat.first_row(band), owner = owner_of(row);
    if (owner == share.rank || row >= rows_left) continue;
    const int sender = share.rank - (share.rank > owner ? 1 : 0);
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      const Pack<f32, 4> pack = {sums.at(band, 4 * i), sums.at(band, 4 * i + 1), sums.at(band, 4 * i + 2),
                                 sums.at(band, 4 * i + 3)};
      send(shared::inbox(row) + (sender * kPacks + i) * 32 + seat.lane, pack, shared::delivered(row), owner);
    }
  }
#pragma unroll
  for (int band = 0; band < kBands; ++band) {
    const int row = seat.first_row(band);
    if (owner_of(row) != share.rank || row >= rows_left) continue;
    wait(shared::delivered(row), 0);
#pragma unroll
    for (int i = 0; i < (kTiling.split - 1) * kPacks; ++i) {
      const Pack<f32, 4> pack = shared::inbox(row)[i * 32 + seat.lane];
#pragma unroll
      for (int j = 0; j < 4; ++j) sums.at(band, i % kPacks * 4 + j) += pack.at[j];
    }
  }
}

}  // namespace stoker::kernels
