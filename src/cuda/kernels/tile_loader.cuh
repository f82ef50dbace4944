// Reads a strided tensor as a matrix, a tile at a time, with a convolution's windows unfolded on the way.
#pragma once

#include "cuda/kernels/mma_tile.cuh"

namespace stoker::kernels {

/// Along this axis, a row at `position` and a depth at `tap` meet at the source position
/// position * step + tap * dilation - before. Outside `extent` lies zero.
struct UnfoldedAxis {
  int positions, taps;
  int step, dilation, before;
  int extent;
  i64 stride;
};

/// A matrix for each batch. A row is [outer, positions...] and a depth is [taps..., channel], both counted row-major.
/// Weights have taps but one position, and a plain matrix has no axes at all.
template <class T, int kAxes>
struct Operand {
  const T* data;
  int rows, depth;
  int channels, padded_channels;  ///< Each tap has `padded_channels` depths, of which the last may be zeros.
  i64 batch_stride, outer_stride, channel_stride;
  UnfoldedAxis axes[kAxes + 1];  ///< One is spare, since an array cannot be empty.
};

/// A thread's share of the copies that fill a tile: the same 16-byte chunk of several lines. Layout has:
///
///     Offset        an integer type that holds every offset
///     kAxes         the Operand's
///     kPadded       whether a source position can lie outside its extent
///     kTransposed   whether a chunk runs along the rows, and not along the depth
///     kWidth        how many of a chunk's elements are adjacent and aligned, and so move as one piece
///     kRagged       whether the channels or the rows can end inside a piece
template <class T, class Layout, int kRows, int kDepth, int kThreads>
class TileLoader {
 public:
  using Destination = Tile<T, kRows, kDepth, Layout::kTransposed>;

  STOKER_DEVICE TileLoader(const Operand<T, Layout::kAxes>& operand, int batch, int first_row)
      : operand_(operand), data_(operand.data + batch * operand.batch_stride) {
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) rows_[i] = locate_row(first_row + (kTransposed ? place(i) : line(i)));
  }

  /// Rows and depths beyond the operand's arrive as zeros.
  STOKER_DEVICE void start(Destination& tile, int first_depth) {
    for_each_transfer(tile, [&](auto& transfer, T* to, int i, int j) {
      const Coordinate& row = rows_[kTransposed ? j : i];
      const Coordinate depth = locate_depth(first_depth + (kTransposed ? line(i) : place(j)));
      const T* from = data_ + (row.offset + depth.offset);
      const bool valid = (row.left > 0) & (depth.left > 0) & inside(row, depth);
      if constexpr (Layout::kRagged) {
        transfer.start_part(to, from, valid ? min(kTransposed ? row.left : depth.left, kWidth) : 0);
      } else {
        transfer.start(to, from, valid);
      }
    });
  }

  STOKER_DEVICE void finish(Destination& tile) {
    for_each_transfer(tile, [](auto& transfer, T* to, int, int) { transfer.finish(to); });
  }

  STOKER_DEVICE void load(Destination& tile, int first_depth) {
    start(tile, first_depth);
    finish(tile);
  }

 private:
  using Offset = typename Layout::Offset;

  static constexpr bool kTransposed = Layout::kTransposed;
  static constexpr int kAxes = Layout::kAxes, kWidth = Layout::kWidth;
  static constexpr int kLineChunks = Destination::kLength / kChunk<T>, kLinesAtOnce = kThreads / kLineChunks;
  static constexpr int kOwnLines = (Destination::kLines + kLinesAtOnce - 1) / kLinesAtOnce;
  static constexpr int kPieces = kChunk<T> / kWidth, kOwnRows = kTransposed ? kPieces : kOwnLines;
  static_assert(kThreads % kLineChunks == 0);

  /// What a row or a depth adds to an element's offset, and to its source positions.
  struct Coordinate {
    Offset offset;
    int left;  ///< The rows or the channels from this one on.
    int source[kAxes + 1];
  };

  static STOKER_DEVICE int line(int i) { return i * kLinesAtOnce + threadIdx.x / kLineChunks; }
  static STOKER_DEVICE int place(int piece) { return threadIdx.x % kLineChunks * kChunk<T> + piece * kWidth; }

  template <class Visit>
  STOKER_DEVICE void for_each_transfer(Destination& tile, const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kOwnLines; ++i) {
      if ((i + 1) * kLinesAtOnce > Destination::kLines && line(i) >= Destination::kLines) break;
#pragma unroll
      for (int j = 0; j < kPieces; ++j) visit(transfers_[i][j], tile.place(line(i), place(j)), i, j);
    }
  }

  STOKER_DEVICE Coordinate locate_row(int index) const {
    Coordinate row{0, operand_.rows - index};
    u32 rest = min(index, operand_.rows);  // so that the offset cannot overflow
#pragma unroll
    for (int i = kAxes - 1; i >= 0; --i) {
      const UnfoldedAxis& axis = operand_.axes[i];
      row.source[i] = int(rest % axis.positions) * axis.step - axis.before;
      row.offset += row.source[i] * Offset(axis.stride);
      rest /= axis.positions;
    }
    row.offset += Offset(rest) * Offset(operand_.outer_stride);
    return row;
  }

  STOKER_DEVICE Coordinate locate_depth(u32 index) const {
    const u32 period = max(operand_.padded_channels, 1);
    const int channel = kAxes == 0 ? index : index % period;
    const bool is_channel = kAxes == 0 || index < operand_.depth;
    Coordinate depth{channel * Offset(operand_.channel_stride), is_channel ? operand_.channels - channel : 0};
    u32 rest = index / period;
#pragma unroll
    for (int i = kAxes - 1; i >= 0; --i) {
      const UnfoldedAxis& axis = operand_.axes[i];
      depth.source[i] = int(i == 0 ? rest : rest % axis.taps) * axis.dilation;
      depth.offset += depth.source[i] * Offset(axis.stride);
      rest /= axis.taps;
    }
    return depth;
  }

  STOKER_DEVICE bool inside(const Coordinate& row, const Coordinate& depth) const {
    bool result = true;
    if constexpr (Layout::kPadded) {
#pragma unroll
      for (int i = 0; i < kAxes; ++i) result &= u32(row.source[i] + depth.source[i]) < u32(operand_.axes[i].extent);
    }
    return result;
  }

  const Operand<T, kAxes>& operand_;
  const T* data_;
  Coordinate rows_[kOwnRows];
  Transfer<T, kWidth> transfers_[kOwnLines][kPieces];
};

}  // namespace stoker::kernels
