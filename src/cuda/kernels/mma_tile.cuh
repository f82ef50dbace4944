// How data reaches and leaves `mma`: global memory to a shared tile, a tile to fragments, and sums to runs of columns.
#pragma once

#include "cuda/kernels/mma.cuh"
#include "cuda/kernels/vectors.cuh"

namespace stoker::kernels {

/// The elements in 16 bytes: the most that a thread moves at once.
template <class T>
inline constexpr int kChunk = 16 / sizeof(T);

template <int kBytes>
struct Bits {
  using Type = Pack<u32, kBytes / 4>;
};
template <>
struct Bits<2> {
  using Type = u16;
};
template <>
struct Bits<1> {
  using Type = u8;
};

/// A copy of `kCount` elements from global to shared memory. It passes through registers where it cannot be
/// asynchronous, so work between `start` and `finish` hides its latency either way.
template <class T, int kCount>
class Transfer {
 public:
  /// Copies zeros unless it is `valid`.
  STOKER_DEVICE void start(T* to, const T* from, bool valid) {
    if constexpr (kCopiesAsync<kBytes>) {
      copy_async<kBytes>(to, from, valid ? kBytes : 0);
    } else {
      held_ = {};
      if (valid) held_ = *reinterpret_cast<const Held*>(from);
    }
  }

  /// Copies `count` elements, and zeros after them.
  STOKER_DEVICE void start_part(T* to, const T* from, int count) {
    if constexpr (kCopiesAsync<kBytes>) {
      copy_async<kBytes>(to, from, count * sizeof(T));
    } else if (count == 0 || count == kCount) {
      start(to, from, count > 0);
    } else {
      Pack<T, kCount> part{};
#pragma unroll
      for (int i = 0; i < kCount - 1; ++i)
        if (i < count) part.at[i] = from[i];
      held_ = bit_cast<Held>(part);
    }
  }

  STOKER_DEVICE void finish(T* to) const {
    if constexpr (!kCopiesAsync<kBytes>) *reinterpret_cast<Held*>(to) = held_;
  }

 private:
  static constexpr int kBytes = kCount * sizeof(T);
  using Held = typename Bits<kBytes>::Type;

  Held held_;
};

enum class Side { a, b };

/// An operand in shared memory. Its lines run along the depth or, if transposed, along the rows, and their chunks are
/// swizzled so that a fragment loads without bank conflicts.
template <class T, int kRows, int kDepth, bool kTransposed>
class alignas(128) Tile {
 public:
  static constexpr int kLines = kTransposed ? kDepth : kRows;
  static constexpr int kLength = kTransposed ? kRows : kDepth;

  STOKER_DEVICE T* place(u32 line, u32 position) { return &lines_[line][swizzled(line, position)]; }
  STOKER_DEVICE const T* at(u32 row, u32 depth) const {
    return kTransposed ? &lines_[depth][swizzled(depth, row)] : &lines_[row][swizzled(row, depth)];
  }

  /// The 16 bytes of one row from this depth on.
  STOKER_DEVICE Pack<T, kChunk<T>> chunk(int row, int depth) const {
    if constexpr (kTransposed) {
      Pack<T, kChunk<T>> result;
#pragma unroll
      for (int i = 0; i < kChunk<T>; ++i) result.at[i] = *at(row, depth + i);
      return result;
    } else {
      return *reinterpret_cast<const Pack<T, kChunk<T>>*>(at(row, depth));
    }
  }

  /// The 16 rows and 32 bytes of depth from this position on. Unless `kAsStored`, f32 is rounded to TF32.
  template <Side kSide, bool kAsStored = false>
  STOKER_DEVICE Fragment fragment(int row, int depth) const {
    const auto row_of = [](int quarter) { return 8 * (kSide == Side::a ? quarter % 2 : quarter / 2); };
    const auto depth_of = [](int quarter) { return kChunk<T> * (kSide == Side::a ? quarter / 2 : quarter % 2); };
    const int lane = threadIdx.x % 32;
    Fragment result;
    if constexpr (!kTransposed) {
      result = load_matrices<false>(within(row, depth, row_of(lane / 8) + lane % 8, depth_of(lane / 8)));
    } else if constexpr (sizeof(T) == 2) {
      result = load_matrices<true>(within(depth, row, depth_of(lane / 8) + lane % 8, row_of(lane / 8)));
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        result.words[i] = bit_cast<u32>(*within(depth, row, depth_of(i) + lane % 4, row_of(i) + lane / 4));
    }
    if constexpr (sizeof(T) == 4 && !kAsStored) {
#pragma unroll
      for (u32& word : result.words) word = round_to_tf32(word);
    }
    return result;
  }

 private:
  static STOKER_DEVICE u32 swizzled(u32 line, u32 position) {
    constexpr u32 kChunks = kLength / kChunk<T>, kGroup = kChunks % 8 == 0 ? 8 : kChunks % 4 == 0 ? 4 : 2;
    constexpr u32 kChunksRead = kTransposed && sizeof(T) == 4 ? 2 : 1;  // of a line, at once
    return position ^ line / (8 / kGroup) * kChunksRead % kGroup * kChunk<T>;
  }

  /// A place inside a fragment. The swizzle repeats from one fragment to the next, so it is computed only once.
  STOKER_DEVICE const T* within(int first_line, int first_position, int line, int position) const {
    return &lines_[line][first_position ^ swizzled(line, position)] + first_line * kLength;
  }

  T lines_[kLines][kLength];
};

/// The sums in a 16-bit type, as operand `a` of a further product.
template <class T>
STOKER_DEVICE Fragment narrow(const Sums& sums) {
  Fragment result;
#pragma unroll
  for (int i = 0; i < 4; ++i) result.words[i] = narrow_pair<T>(sums.values[2 * i], sums.values[2 * i + 1]);
  return result;
}

/// Lane i of each quad receives word i of the quad's four lanes.
template <class Word>
STOKER_DEVICE void transpose_quad(Word (&words)[4]) {
#pragma unroll
  for (int bit = 1; bit <= 2; bit *= 2) {
    const bool upper = threadIdx.x & bit;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i & bit) continue;
      const Word received = __shfl_xor_sync(kAllLanes, upper ? words[i] : words[i + bit], bit);
      words[i] = upper ? received : words[i];
      words[i + bit] = upper ? words[i + bit] : received;
    }
  }
}

/// The 16 x 16 sums dealt out anew, so that each lane has 8 adjacent columns to store.
struct Run {
  static STOKER_DEVICE int row() { return Sums::row(threadIdx.x % 2); }
  static STOKER_DEVICE int column() { return threadIdx.x % 4 / 2 * 8; }

  static STOKER_DEVICE Pack<f32, 8> of(const Sums& sums) {
    Pack<f32, 8> run;
#pragma unroll
    for (int odd = 0; odd < 2; ++odd) {
      f32 quarters[4] = {sums.values[odd], sums.values[2 + odd], sums.values[4 + odd], sums.values[6 + odd]};
      transpose_quad(quarters);
#pragma unroll
      for (int i = 0; i < 4; ++i) run.at[2 * i + odd] = quarters[i];
    }
    return run;
  }

  /// Of sums that `narrow` has packed.
  static STOKER_DEVICE Pack<u32, 4> of(Fragment pairs) {
    transpose_quad(pairs.words);
    return {{pairs.words[0], pairs.words[1], pairs.words[2], pairs.words[3]}};
  }
};

}  // namespace stoker::kernels
