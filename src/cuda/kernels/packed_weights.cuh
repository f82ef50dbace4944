// Turns packed weights (ir/packing.h) into fragments for `mma`.
#pragma once

#include "cuda/kernels/mma_tile.cuh"

namespace stoker::kernels {

/// The keys of packed weights, as [column, depth / block].
struct Keys {
  const u32* data;
  int pitch, columns, block, blocks;

  /// Beyond the weights, any key will do.
  STOKER_DEVICE u32 at(int column, u32 depth) const {
    return data[i64{min(column, columns - 1)} * pitch + min(int(depth / block), blocks - 1)];
  }
};

/// The weights at depths 2 * `pair` and 2 * `pair` + 1 of some levels that have one key, as elements of type T.
template <class T, int kBits, int kWords>
STOKER_DEVICE u32 unpacked_pair(const Pack<u32, kWords>& levels, u32 key, int pair) {
  const f32 scale = bit_cast<f32>(key & ~0xFFU);
  // A level that is moved into the mantissa of a power of two is added to it, which saves a conversion.
  if constexpr (kBits == 4) {
    // 128 plus a level has 8 significant bits and a scale has 16, so their products are exact.
    const auto raised = [](u32 word, int byte) {
      return bit_cast<f32>(__byte_perm(word, 0x43000000, 0x7044 + 0x100 * byte));
    };
    const f32 shift = raised(key, 0) * -scale;
    const u32 word = levels.at[pair / 4];
    return narrow_pair<T>(raised(word & 0x0F0F0F0F, pair % 4) * scale + shift,
                          raised(word >> 4 & 0x0F0F0F0F, pair % 4) * scale + shift);
  } else {
    const auto raised = [](u32 word, int byte) { return bit_cast<f32>(__byte_perm(word, 0x4B000000, 0x7440 + byte)); };
    const u32 word = levels.at[pair / 2];
    return narrow_pair<T>((raised(word, pair % 2 * 2) - raised(key, 0)) * scale,
                          (raised(word, pair % 2 * 2 + 1) - raised(key, 0)) * scale);
  }
}

/// A lane's part of `kBlocks` times 16 columns by 64 depths. T is the 16-bit type that they unpack to.
///
/// A sum may take its terms in any order. So a lane takes 16 adjacent depths of both operands from shared memory: they
/// load as whole words, and have one key.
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
      const int line = 2 * block + i / 2;
      result.words[i] = unpacked_pair<T, kBits>(levels_[line], keys_[line], 2 * quarter + i % 2);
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

  Levels levels_[2 * kBlocks];
  u32 keys_[2 * kBlocks], next_keys_[2 * kBlocks];
};

}  // namespace stoker::kernels
