// Turns packed weights (ir/packing.h) into fragments for `mma`, on their way from shared memory to registers.
//
// A sum may take its terms in any order. So of each 64 depths a lane takes 16 that are adjacent, of both operands: they
// load as whole words, and have one key.
#pragma once

#include "cuda/kernels/mma_tile.cuh"

namespace stoker::kernels {

/// A lane's part of `kBlocks` times 16 columns by 64 depths. T is the 16-bit type that they unpack to.
template <class T, int kBits, int kBlocks>
class PackedWeights {
 public:
  static STOKER_DEVICE int lane_depth() { return threadIdx.x % 4 * 16; }

  /// Asks for the keys that the next `load` takes. `key_of(column)` is at the lane's depth.
  template <class KeyOf>
  STOKER_DEVICE void fetch_keys(const KeyOf& key_of) {
#pragma unroll
    for (int line = 0; line < 2 * kBlocks; ++line) next_keys_[line] = key_of(Sums::row(line));
  }

  template <class Bytes>
  STOKER_DEVICE void load(const Bytes& tile, int column, int depth) {
#pragma unroll
    for (int line = 0; line < 2 * kBlocks; ++line) {
      keys_[line] = next_keys_[line];
      levels_[line] =
          *reinterpret_cast<const Levels*>(tile.at(column + Sums::row(line), (depth + lane_depth()) * kBits / 8));
    }
  }

  /// For 4 of the lane's depths, from 4 * `quarter` on.
  STOKER_DEVICE Fragment fragment(int block, int quarter) const {
    Fragment result;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int line = 2 * block + i / 2, depth = 4 * quarter + i % 2 * 2;
      result.words[i] = narrow_pair<T>(weight(line, depth), weight(line, depth + 1));
    }
    return result;
  }

  /// The fragment of the other operand that goes with it.
  template <class Halves>
  static STOKER_DEVICE Fragment partner(const Halves& tile, int row, int depth, int quarter) {
    Fragment result;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto* chunk = tile.at(row + Sums::row(i % 2), depth + lane_depth() + quarter / 2 * 8);
      result.words[i] = Pack<u32, 4>(*reinterpret_cast<const Pack<u32, 4>*>(chunk)).at[quarter % 2 * 2 + i / 2];
    }
    return result;
  }

 private:
  using Levels = Pack<u32, kBits / 2>;

  STOKER_DEVICE f32 weight(int line, int depth) const {
    // 2^23 plus a small integer has that integer for its low bits, which saves a conversion.
    const auto raised = [](u32 integer) { return bit_cast<f32>(0x4B000000U | integer); };
    const u32 level = levels_[line].at[depth * kBits / 32] >> depth * kBits % 32 & ((1 << kBits) - 1);
    return (raised(level) - raised(keys_[line] & 0xFF)) * bit_cast<f32>(keys_[line] & ~0xFFU);
  }

  Levels levels_[2 * kBlocks];
  u32 keys_[2 * kBlocks], next_keys_[2 * kBlocks];
};

}  // namespace stoker::kernels
