// Runs the generated Epilogue on a thread's sums. What it loads is asked for before the main loop, as far as the
// registers allow.
#pragma once

#include "cuda/kernels/hopper_product/constants.cuh"
#include "cuda/kernels/hopper_product/sums.cuh"

namespace stoker::kernels {

class TileStores {
 public:
  /// Reads constants alone, so it may come before the wait.
  STOKER_DEVICE TileStores(const Arguments& arguments, const Share& share, const Tile& tile, const Seat& seat)
      : arguments_(arguments),
        geometry_(share.geometry),
        tile_(tile),
        quad_lane_(seat.lane % 4),
        constants_(seat.lane,
                   [&](int vector) { return Epilogue::load_constants(arguments, tile.batch, column_of(vector)); }) {
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      rows_[band] = result_row(seat.first_row(band) + seat.lane / 4, share.pitch);
      if (kTiling.split > 1 && owner_of(seat.first_row(band)) != share.rank) rows_[band] = {0, false};
    }
  }

  STOKER_DEVICE void load_ahead() {
#pragma unroll
    for (int chunk = 0; chunk < kChunksAhead; ++chunk) load_operands(chunk);
  }

  STOKER_DEVICE void store(Sums& sums) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
#pragma unroll
      for (int i = 0; i < kVectors; ++i) store_vector(sums, chunk, i);
      // A finished chunk frees the registers of its sums and of its operands: room for two more.
      load_operands(kChunksAhead + 2 * chunk);
      load_operands(kChunksAhead + 2 * chunk + 1);
    }
  }

 private:
  static constexpr int kWidth = Epilogue::kWidth;
  static constexpr int kVectors = kSpan / kWidth;  ///< Of one thread, in a band of a chunk.
  static constexpr int kSpareRegisters = kTiling.spare_registers();
  static constexpr int kChunkRegisters = kBands * kVectors * ((sizeof(Epilogue::Operands) + 3) / 4);
  static constexpr int kChunksAhead = kSpareRegisters < kChunkRegisters ? 1 : kSpareRegisters / kChunkRegisters;

  // Loads outside the result go to its edge instead. A load under a condition would hold its registers all the time.
  struct Row {
    int index;
    bool stored;
  };

  STOKER_DEVICE Row result_row(int row_of_tile, int pitch) const {
    const bool inside =
        geometry_.rows % (kTiling.rows * kTiling.sharers) == 0 || row_of_tile < min(pitch, geometry_.rows - tile_.row);
    const int row = inside ? tile_.row + row_of_tile : geometry_.rows - 1;
    if constexpr (kTiling.taps == 1) return {row, inside};
    const Axis& axis = geometry_.axes[0];
    const int line = static_cast<u32>(row) / axis.positions, x = row - line * axis.positions;
    return {line * axis.outputs + min(x, axis.outputs - 1), inside && x < axis.outputs};
  }

  // Vectors are numbered across the tile.
  STOKER_DEVICE int vector_of(int chunk, int i) const { return (4 * chunk + quad_lane_) * kVectors + i; }
  STOKER_DEVICE bool has_vector(int vector) const {
    return geometry_.columns % kTiling.columns == 0 || tile_.column + vector * kWidth < geometry_.columns;
  }
  STOKER_DEVICE int column_of(int vector) const {
    return has_vector(vector) ? tile_.column + vector * kWidth : geometry_.columns - kWidth;
  }

  STOKER_DEVICE void load_operands(int chunk) {
    if (chunk >= kChunks) return;
#pragma unroll
    for (int i = 0; i < kVectors; ++i) {
#pragma unroll
      for (int band = 0; band < kBands; ++band)
        operands_[chunk][i][band] =
            Epilogue::load_operands(arguments_, tile_.batch, rows_[band].index, column_of(vector_of(chunk, i)));
    }
  }

  STOKER_DEVICE void store_vector(Sums& sums, int chunk, int i) const {
    const int vector = vector_of(chunk, i);
    const Epilogue::Constants constants = constants_.of(4 * chunk * kVectors / 32, vector);
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      f32 values[kWidth];
#pragma unroll
      for (int j = 0; j < kWidth; ++j) values[j] = sums.at(band, chunk, i * kWidth + j);
      if (rows_[band].stored && has_vector(vector))
        Epilogue::store(arguments_, tile_.batch, rows_[band].index, column_of(vector), constants,
                        operands_[chunk][i][band], values);
    }
  }

  const Arguments& arguments_;
  const Geometry& geometry_;
  Tile tile_;
  int quad_lane_;
  TileConstants constants_;
  Row rows_[kBands];
  Epilogue::Operands operands_[kChunks][kVectors][kBands];
};

}  // namespace stoker::kernels
