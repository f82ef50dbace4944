// A matrix product or a convolution on any GPU and any strides: an implicit GEMM on mma.sync, or on multiply-adds where
// f32 must stay exact.
//
// A block streams tiles of both operands through a ring in shared memory. Its warps form a grid over rows, columns and
// depth; splitting the depth gives small products enough warps.
#pragma once

#include "cuda/kernels/packed_weights.cuh"
#include "cuda/kernels/tile_loader.cuh"

namespace stoker::kernels {

/// Config has the types Element, Weight, A and B (each a TileLoader's Layout), and:
///
///     kTensorCores                             whether to use mma.sync
///     kRowWarps, kColumnWarps, kDepthWarps     the grid of warps
///     kRowBlocks, kColumnBlocks                a warp's rows and columns, in sixteens
///     kWarpDepth                               the depth that a warp takes in each step
///     kPackedBits                              of a packed weight, whose kWarpDepth is 64; or else 0
///     kStages                                  the steps that the ring holds: at least 2
template <class Config, class Arguments, class Epilogue>
class PortableProduct {
  using T = typename Config::Element;
  using Weight = typename Config::Weight;

 public:
  static STOKER_DEVICE void run(const Arguments& arguments, const Operand<T, Config::A::kAxes>& a,
                                const Operand<Weight, Config::B::kAxes>& b, const Keys& keys) {
    static_assert(sizeof(Ring) <= Config::kSharedBytes && (kDepthWarps == 1 || sizeof(Parts) <= Config::kSharedBytes));
    PortableProduct block(a.rows, b.rows);
    LoaderA loader_a(a, block.batch_, block.first_row_);
    LoaderB loader_b(b, block.batch_, block.first_column_);
    block.sum_over_depth(loader_a, loader_b, keys, a.depth);
    if constexpr (kDepthWarps > 1) block.merge_depth_warps();
    if (block.depth_warp_ == 0) block.store(arguments, a.rows, b.rows);
  }

 private:
  static constexpr int kRowWarps = Config::kRowWarps, kColumnWarps = Config::kColumnWarps;
  static constexpr int kDepthWarps = Config::kDepthWarps, kStages = Config::kStages;
  static constexpr int kRowBlocks = Config::kRowBlocks, kColumnBlocks = Config::kColumnBlocks;
  static constexpr int kLayerThreads = 32 * kRowWarps * kColumnWarps, kThreads = kLayerThreads * kDepthWarps;
  static constexpr int kRows = 16 * kRowBlocks * kRowWarps, kColumns = 16 * kColumnBlocks * kColumnWarps;
  static constexpr int kDepth = Config::kWarpDepth * kDepthWarps;
  /// The weights in an element of b.
  static constexpr int kPacked = Config::kPackedBits == 4 ? 2 : 1;

  using Packed = PackedWeights<T, 8 / kPacked, kColumnBlocks>;
  using LoaderA = TileLoader<T, typename Config::A, kRows, kDepth, kThreads>;
  using LoaderB = TileLoader<Weight, typename Config::B, kColumns, kDepth / kPacked, kThreads>;
  using TileA = typename LoaderA::Destination;
  using TileB = typename LoaderB::Destination;

  struct Ring {
    TileA a[kStages];
    TileB b[kStages];
  };

  /// Every warp's sums, in the ring's place.
  using Parts = Pack<f32, 4>[kDepthWarps][2 * kRowBlocks * kColumnBlocks][kLayerThreads];

  STOKER_DEVICE PortableProduct(int rows, int columns) {
    const u32 row_tiles = (rows + kRows - 1) / kRows, column_tiles = (columns + kColumns - 1) / kColumns;
    first_column_ = blockIdx.x % column_tiles * kColumns;
    first_row_ = blockIdx.x / column_tiles % row_tiles * kRows;
    batch_ = blockIdx.x / column_tiles / row_tiles;
    warp_column_ = threadIdx.x / 32 % kColumnWarps * 16 * kColumnBlocks;
    warp_row_ = threadIdx.x / 32 / kColumnWarps % kRowWarps * 16 * kRowBlocks;
    depth_warp_ = kDepthWarps == 1 ? 0 : threadIdx.x / kLayerThreads;
  }

  STOKER_DEVICE void sum_over_depth(LoaderA& a, LoaderB& b, const Keys& keys, int depth) {
    Ring& ring = *reinterpret_cast<Ring*>(dynamic_shared());
    Packed packed;
    const auto fetch_keys = [&](int first) {
      const int own = first + depth_warp_ * Config::kWarpDepth + Packed::lane_depth();
      packed.fetch_keys([&](int column) { return keys.at(first_column_ + warp_column_ + column, own); });
    };
    if constexpr (Config::kPackedBits != 0) fetch_keys(0);
    if constexpr (Config::B::kConstant) {
#pragma unroll
      for (int stage = 0; stage < kStages - 1; ++stage)
        if (stage * kDepth < depth) b.load(ring.b[stage], stage * kDepth / kPacked);
    }
    wait_for_inputs();
    release_next_kernel();
#pragma unroll
    for (int stage = 0; stage < kStages - 1; ++stage) {
      if (stage * kDepth < depth) {
        a.load(ring.a[stage], stage * kDepth);
        if constexpr (!Config::B::kConstant) b.load(ring.b[stage], stage * kDepth / kPacked);
      }
      commit_copies();
    }

    int stage = 0, vacant = kStages - 1;
#pragma unroll 1
    for (int first = 0; first < depth; first += kDepth) {
      await_copies<kStages - 2>();
      __syncthreads();
      // Copies from beyond the depth are harmless, so the condition need not change from step to step.
      const bool refill = depth > (kStages - 1) * kDepth;
      if (refill) {
        a.start(ring.a[vacant], first + (kStages - 1) * kDepth);
        b.start(ring.b[vacant], (first + (kStages - 1) * kDepth) / kPacked);
      }
      commit_copies();
      if constexpr (Config::kPackedBits != 0) {
        packed.load(ring.b[stage], warp_column_, depth_warp_ * Config::kWarpDepth);
        fetch_keys(first + kDepth);
        multiply_packed(ring.a[stage], packed);
      } else if constexpr (Config::kTensorCores) {
        multiply_on_tensor_cores(ring.a[stage], ring.b[stage]);
      } else {
        multiply_exactly(ring.a[stage], ring.b[stage]);
      }
      if (refill) {
        a.finish(ring.a[vacant]);
        b.finish(ring.b[vacant]);
      }
      vacant = stage;
      stage = stage + 1 == kStages ? 0 : stage + 1;
    }
    await_copies<0>();
#pragma unroll
    for (int i = 0; i < 8 * kRowBlocks * kColumnBlocks; ++i) {
      f32& sum = sums_[i / 8 / kColumnBlocks][i / 8 % kColumnBlocks].values[i % 8];
      sum = static_cast<f32>(bit_cast<SumOf<T>>(sum));
    }
  }

  STOKER_DEVICE void multiply_on_tensor_cores(const TileA& a, const TileB& b) {
#pragma unroll
    for (int step = 0; step < Config::kWarpDepth; step += 2 * kChunk<T>) {
      const int depth = depth_warp_ * Config::kWarpDepth + step;
      Fragment rows[kRowBlocks];
#pragma unroll
      for (int row = 0; row < kRowBlocks; ++row) rows[row] = a.template fragment<Side::a>(warp_row_ + 16 * row, depth);
#pragma unroll
      for (int column = 0; column < kColumnBlocks; ++column) {
        const Fragment columns = b.template fragment<Side::b>(warp_column_ + 16 * column, depth);
#pragma unroll
        for (int row = 0; row < kRowBlocks; ++row) mma<T>(sums_[row][column], rows[row], columns);
      }
    }
  }

  STOKER_DEVICE void multiply_packed(const TileA& a, const Packed& b) {
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      Fragment rows[kRowBlocks];
#pragma unroll
      for (int row = 0; row < kRowBlocks; ++row)
        rows[row] = Packed::partner(a, warp_row_ + 16 * row, depth_warp_ * Config::kWarpDepth, quarter);
#pragma unroll
      for (int column = 0; column < kColumnBlocks; ++column) {
        const Fragment columns = b.fragment(column, quarter);
#pragma unroll
        for (int row = 0; row < kRowBlocks; ++row) mma<T>(sums_[row][column], rows[row], columns);
      }
    }
  }

  /// Each lane computes the sums that `mma` would give it, so all that follows is shared.
  STOKER_DEVICE void multiply_exactly(const TileA& a, const TileB& b) {
#pragma unroll 4
    for (int step = 0; step < Config::kWarpDepth; step += 4) {
      const int depth = depth_warp_ * Config::kWarpDepth + step;
      Pack<f32, 4> rows[2 * kRowBlocks];
#pragma unroll
      for (int row = 0; row < 2 * kRowBlocks; ++row) rows[row] = a.chunk(warp_row_ + Sums::row(row), depth);
#pragma unroll
      for (int slot = 0; slot < 4 * kColumnBlocks; ++slot) {
        const Pack<f32, 4> column = b.chunk(warp_column_ + Sums::column(slot), depth);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
#pragma unroll
          for (int row = 0; row < 2 * kRowBlocks; ++row)
            sums_[row / 2][slot / 4].at(row % 2, slot % 4) += rows[row].at[i] * column.at[i];
        }
      }
    }
  }

  /// Leaves the whole sums with the first layer of warps.
  STOKER_DEVICE void merge_depth_warps() {
    Parts& parts = *reinterpret_cast<Parts*>(dynamic_shared());
    const int thread = threadIdx.x % kLayerThreads;
    const auto four = [&](int i) { return &sums_[i / 2 / kColumnBlocks][i / 2 % kColumnBlocks].values[i % 2 * 4]; };
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * kRowBlocks * kColumnBlocks; ++i)
      if (depth_warp_ > 0) parts[depth_warp_][i][thread] = {{four(i)[0], four(i)[1], four(i)[2], four(i)[3]}};
    __syncthreads();
    if (depth_warp_ > 0) return;
#pragma unroll
    for (int i = 0; i < 2 * kRowBlocks * kColumnBlocks; ++i) {
#pragma unroll
      for (int layer = 1; layer < kDepthWarps; ++layer) {
        const Pack<f32, 4> part = parts[layer][i][thread];
#pragma unroll
        for (int j = 0; j < 4; ++j) four(i)[j] += part.at[j];
      }
    }
  }

  STOKER_DEVICE void store(const Arguments& arguments, int rows, int columns) const {
    constexpr int kWidth = Epilogue::kWidth;
    const int top = first_row_ + warp_row_ + Run::row();
#pragma unroll
    for (int block = 0; block < kColumnBlocks; ++block) {
      Pack<f32, 8> runs[kRowBlocks];
#pragma unroll
      for (int row = 0; row < kRowBlocks; ++row) runs[row] = Run::of(sums_[row][block]);
        // A narrow epilogue loops, so that its code does not grow.
#pragma unroll 1
      for (int part = 0; part < 8; part += kWidth) {
        const int column = first_column_ + warp_column_ + 16 * block + Run::column() + part;
        if (column < columns) store_columns(arguments, runs, top, rows, column);
#pragma unroll
        for (Pack<f32, 8>& run : runs) {
#pragma unroll
          for (int i = kWidth; i < 8; ++i) run.at[i - kWidth] = run.at[i];
        }
      }
    }
  }

  /// Stores the start of each run. All the loads come first, since none could pass a store.
  STOKER_DEVICE void store_columns(const Arguments& arguments, const Pack<f32, 8> (&runs)[kRowBlocks], int top,
                                   int rows, int column) const {
    const auto constants = Epilogue::load_constants(arguments, batch_, column);
    typename Epilogue::Operands operands[kRowBlocks];
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row)
      operands[row] = Epilogue::load_operands(arguments, batch_, min(top + 16 * row, rows - 1), column);
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) {
      f32 sums[Epilogue::kWidth];
#pragma unroll
      for (int i = 0; i < Epilogue::kWidth; ++i) sums[i] = runs[row].at[i];
      if (top + 16 * row < rows)
        Epilogue::store(arguments, batch_, top + 16 * row, column, constants, operands[row], sums);
    }
  }

  int batch_, first_row_, first_column_;
  int warp_row_, warp_column_, depth_warp_;
  Sums sums_[kRowBlocks][kColumnBlocks] = {};
};

}  // namespace stoker::kernels
