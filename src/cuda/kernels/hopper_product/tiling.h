// How the Hopper product divides its work and its shared memory. The host chooses a Tiling and the kernel is compiled
// for it, so both read this file.
#pragma once

#include "ir/scalar.h"

namespace stoker::kernels {

/// A tile of the result is summed in steps. Two warps load each step's operands into a ring of stages, and a team of
/// warpgroups multiplies them and runs the epilogue.
struct Tiling {
  int rows = 64;
  int columns = 64;
  int depth_bytes = 128;  ///< Of k in one step: 32, 64 or 128.
  int width = 8;          ///< Of the epilogue.
  int warpgroups = 1;     ///< In a team. They divide the tile's rows.
  int teams = 1;          ///< They take tiles in turn, so that one's epilogue overlaps the next one's products.
  int stages = 2;
  bool persistent = false;  ///< Each multiprocessor has one block, which takes many tiles.
  bool exclusive = false;   ///< The block takes all the registers. Otherwise it leaves half, for the next kernel.
  int split = 1;            ///< Blocks of a cluster that divide one tile's steps.
  int sharers = 1;          ///< Blocks of a cluster, on tiles one below another, that each load a part of b for all.
  /// Taps along the width in one step. They read the same pixels of a, each from its own first row. The rows then count
  /// positions across the padded width, and those where the window does not fit are dropped.
  int taps = 1;
  int halo = 0;               ///< The rows from the first tap's first row to the last tap's.
  int loaded_rows = 64;       ///< The most of a in one step: the greatest pitch, and the halo.
  int resident_steps = 0;     ///< If not 0, all of them: the block keeps to one strip of tiles, and loads its b once.
  bool reads_b_once = false;  ///< All that need a part of b load it at about one time, so L2 need not keep it.

  constexpr STOKER_SCALAR int cluster() const { return split * sharers; }
  constexpr STOKER_SCALAR int consumers() const { return 128 * warpgroups * teams; }
  /// Only whole warpgroups can pass their registers on.
  constexpr STOKER_SCALAR int threads() const { return consumers() + (exclusive ? 128 : 64); }
  constexpr STOKER_SCALAR int blocks_per_multiprocessor() const { return exclusive ? 1 : 2; }

  /// The tiles, one below another, that cover so many rows.
  template <class Size>
  constexpr STOKER_SCALAR Size down(Size all) const {
    return (all + (rows * sharers - 1)) / (rows * sharers) * sharers;
  }
  /// The rows from one of them to the next. A short product takes as long as its fullest tile, so they share evenly.
  template <class Size>
  constexpr STOKER_SCALAR Size pitch(Size all) const {
    return (all + down(all) - 1) / down(all);
  }

  constexpr STOKER_SCALAR int producer_registers() const { return consumers() == 256 ? 40 : 32; }
  constexpr STOKER_SCALAR int registers_at_launch() const {
    return 65536 / (threads() * blocks_per_multiprocessor()) / 8 * 8;
  }
  constexpr STOKER_SCALAR int consumer_registers() const {
    const int at_launch = registers_at_launch();
    return exclusive ? at_launch + (at_launch - producer_registers()) * 128 / consumers() / 8 * 8 : at_launch;
  }
  constexpr STOKER_SCALAR int sum_registers() const { return rows * columns / (128 * warpgroups); }
  /// What the main loop leaves for the epilogue's operands.
  constexpr STOKER_SCALAR int spare_registers() const { return consumer_registers() - sum_registers() - 40; }

  /// Under a split, each band of 8 rows is finished by one block, which receives the others' sums.
  constexpr STOKER_SCALAR int owned_bands() const { return split == 1 ? 0 : (rows / 8 + split - 1) / split; }
  constexpr STOKER_SCALAR int band_bytes() const { return (split - 1) * 8 * columns * 4; }

  // Shared memory holds the stages of a, those of b, the bands' sums, and the barriers.
  constexpr STOKER_SCALAR int a_bytes() const { return (loaded_rows * depth_bytes + 1023) / 1024 * 1024; }
  constexpr STOKER_SCALAR int b_bytes() const { return taps * columns * depth_bytes; }
  constexpr STOKER_SCALAR int b_offset() const { return stages * a_bytes(); }
  constexpr STOKER_SCALAR int inbox_offset() const {
    return b_offset() + (resident_steps != 0 ? resident_steps : stages) * b_bytes();
  }
  constexpr STOKER_SCALAR int barriers_offset() const { return inbox_offset() + owned_bands() * band_bytes(); }
  constexpr STOKER_SCALAR int barriers() const { return 2 * stages + 1 + teams + owned_bands(); }
  constexpr STOKER_SCALAR int shared_bytes() const {
    // wgmma reads whole tiles of a, whatever lies in the rows that were not loaded.
    const int read = b_offset() + (rows + halo - loaded_rows) * depth_bytes;
    const int used = barriers_offset() + 8 * barriers();
    return read > used ? read : used;
  }
};

}  // namespace stoker::kernels
