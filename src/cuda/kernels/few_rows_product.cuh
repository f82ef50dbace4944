// A few rows times constant 16-bit or packed weights, as when a decoder makes one token. The time is that of reading
// the weights, so they go from global memory straight to the fragments of `mma`, and the first of them are on their way
// before the previous kernel ends.
//
// A sum may take its terms in any order. So in each step a lane takes 16 bytes of each of its columns, and the same
// depths of its rows. A block's warps divide the depth.
#pragma once

#include "cuda/kernels/packed_weights.cuh"

namespace stoker::kernels {

/// Lines that are contiguous along the depth, and aligned to 16 bytes.
template <class T>
struct Lines {
  const T* data;
  i64 pitch;
  int count;

  /// Beyond the last line, any will do.
  STOKER_DEVICE const T* at(int line) const { return data + min(line, count - 1) * pitch; }
};

/// Config has the types Element and Weight, and:
///
///     kBits            of a weight: 16, or fewer if it is packed
///     kRows            of a tile: 8 or 16
///     kColumnBlocks    a tile's columns, in sixteens
///     kWarps           of a block
///     kDepth           the extent of k: a multiple of what a lane takes in a step
///     kStepsAhead      the steps whose operands a lane holds
template <class Config, class Arguments, class Epilogue>
class FewRowsProduct {
  using T = typename Config::Element;
  using Weight = typename Config::Weight;

 public:
  static STOKER_DEVICE void run(const Arguments& arguments, const Lines<T>& a, const Lines<Weight>& b,
                                const Keys& keys) {
    static_assert(sizeof(Parts) == Config::kSharedBytes);
    FewRowsProduct block(a, b, keys);
    const int row = min(block.first_row_ + own_row(), a.count - 1);
    const int column = min(block.first_column_ + own_column(), b.count - kWidth);
    Step steps[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) block.fetch_weights(steps[i], i);
    const auto constants = Epilogue::load_constants(arguments, 0, column);
    wait_for_inputs();
    release_next_kernel();
#pragma unroll
    for (int i = 0; i < kAhead; ++i) block.fetch_rows(steps[i], i);
    const auto operands = Epilogue::load_operands(arguments, 0, row, column);
#pragma unroll 1
    for (int next = kAhead; next < kSteps; next += kAhead) {
#pragma unroll
      for (int i = 0; i < kAhead; ++i) {
        block.multiply(steps[i]);
        block.fetch_rows(steps[i], next + i);
        block.fetch_weights(steps[i], next + i);
      }
    }
#pragma unroll
    for (int i = 0; i < kSteps - (kSteps - 1) / kAhead * kAhead; ++i) block.multiply(steps[i]);
    f32 sums[kWidth] = {};
    if (block.merge(sums)) Epilogue::store(arguments, 0, row, column, constants, operands, sums);
  }

 private:
  static constexpr int kBits = Config::kBits, kWarps = Config::kWarps, kAhead = Config::kStepsAhead;
  static constexpr int kRows = Config::kRows, kColumnBlocks = Config::kColumnBlocks, kColumns = 16 * kColumnBlocks;
  static constexpr int kLaneDepth = 128 / kBits, kStepDepth = 4 * kLaneDepth * kWarps;
  static constexpr int kSteps = (Config::kDepth + kStepDepth - 1) / kStepDepth;
  static constexpr int kWidth = Epilogue::kWidth, kVectors = kColumns / kWidth;
  static_assert(kRows * kVectors <= 32 * kWarps);

  using Words = Pack<u32, 4>;
  using Parts = f32[kWarps][kRows][kColumns];

  /// A lane's operands in one step; zeros beyond the depth. Loads return in order, so the rows are fetched as early as
  /// the weights, or they would wait behind them.
  struct Step {
    Words rows[2][kLaneDepth / 8] = {};
    Words weights[2 * kColumnBlocks];
    u32 keys[2 * kColumnBlocks];
  };

  STOKER_DEVICE FewRowsProduct(const Lines<T>& a, const Lines<Weight>& b, const Keys& keys)
      : a_(a), b_(b), keys_(keys) {
    const u32 row_tiles = (a.count + kRows - 1) / kRows;
    first_row_ = blockIdx.x % row_tiles * kRows;
    first_column_ = blockIdx.x / row_tiles * kColumns;
  }

  // The vector of the tile that a thread finishes.
  static STOKER_DEVICE int own_row() { return threadIdx.x / kVectors; }
  static STOKER_DEVICE int own_column() { return threadIdx.x % kVectors * kWidth; }

  static STOKER_DEVICE int lane_depth(int step) {
    return step * kStepDepth + (threadIdx.x / 32 * 4 + threadIdx.x % 4) * kLaneDepth;
  }
  static STOKER_DEVICE bool exists(int step) {
    return (step + 1) * kStepDepth <= Config::kDepth || lane_depth(step) < Config::kDepth;
  }

  STOKER_DEVICE void fetch_weights(Step& step, int number) const {
    const int depth = lane_depth(number);
#pragma unroll
    for (int line = 0; line < 2 * kColumnBlocks; ++line) {
      const int column = first_column_ + Sums::row(line);
      step.weights[line] = exists(number) ? load_once(b_.at(column) + depth / kLaneDepth * kChunk<Weight>) : Words{};
      if constexpr (kBits < 16) step.keys[line] = exists(number) ? keys_.at(column, depth) : 0;
    }
  }

  STOKER_DEVICE void fetch_rows(Step& step, int number) const {
#pragma unroll
    for (int half = 0; half < kRows / 8; ++half) {
      const int row = first_row_ + Sums::row(half);
      const auto* chunks = reinterpret_cast<const Words*>(a_.at(row) + lane_depth(number));
#pragma unroll
      for (int i = 0; i < kLaneDepth / 8; ++i)
        step.rows[half][i] = exists(number) && row < a_.count ? chunks[i] : Words{};
    }
  }

  /// The weights at depths 2 * `pair` and 2 * `pair` + 1 of the lane's.
  static STOKER_DEVICE u32 pair_of(const Step& step, int line, int pair) {
    if constexpr (kBits == 16)
      return step.weights[line].at[pair];
    else
      return unpacked_pair<T, kBits>(step.weights[line], step.keys[line], pair);
  }

  STOKER_DEVICE void multiply(const Step& step) {
#pragma unroll
    for (int chunk = 0; chunk < kLaneDepth / 8; ++chunk) {
      const Words &upper = step.rows[0][chunk], &lower = step.rows[1][chunk];
#pragma unroll
      for (int i = 0; i < 4; i += 2) {
        const Fragment a{{upper.at[i], lower.at[i], upper.at[i + 1], lower.at[i + 1]}};
#pragma unroll
        for (int block = 0; block < kColumnBlocks; ++block) {
          Fragment b;
#pragma unroll
          for (int j = 0; j < 4; ++j) b.words[j] = pair_of(step, 2 * block + j / 2, 4 * chunk + i + j % 2);
          mma<T>(sums_[block], a, b);
        }
      }
    }
  }

  /// Adds up the warps' sums of the thread's own vector. Returns false if it has none.
  STOKER_DEVICE bool merge(f32 (&sums)[kWidth]) const {
    Parts& parts = *reinterpret_cast<Parts*>(dynamic_shared());
#pragma unroll
    for (int i = 0; i < kRows / 2 * kColumnBlocks; ++i) {
      const int slot = i % 4, block = i / 4 % kColumnBlocks, half = i / 4 / kColumnBlocks;
      parts[threadIdx.x / 32][Sums::row(half)][16 * block + Sums::column(slot)] = sums_[block].at(half, slot);
    }
    __syncthreads();
    if (own_row() >= min(kRows, a_.count - first_row_) || first_column_ + own_column() >= b_.count) return false;
#pragma unroll
    for (int i = 0; i < kWarps * kWidth; ++i)
      sums[i % kWidth] += parts[i / kWidth][own_row()][own_column() + i % kWidth];
    return true;
  }

  const Lines<T>& a_;
  const Lines<Weight>& b_;
  const Keys& keys_;
  int first_row_, first_column_;
  Sums sums_[kColumnBlocks] = {};
};

}  // namespace stoker::kernels
