// The sizes of a product, as the Hopper kernel needs them. Those that are constant fold away.
#pragma once

#include "cuda/kernels/common.cuh"

namespace stoker::kernels {

/// A spatial axis of a convolution.
struct Axis {
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;
  int positions = 1;  ///< That the rows count.
  int outputs = 1;    ///< The first so many positions are in the result.
  int slices = 0;     ///< From one tap of b to the next.
};

/// b is seen as slices of [column, k], one for each batch and tap.
struct Geometry {
  int batches;
  int rows;
  int columns;
  int depth;
  /// A strip is the tiles that have one batch and the same columns. Tiles are taken row by row, within panels of so
  /// many strips.
  int panel;
  int a_batch_stride;  ///< In channels for a convolution; otherwise 1, or 0 if a is the same for all.
  int b_batch_stride;  ///< In slices.
  Axis axes[3];        ///< Innermost first.
};

}  // namespace stoker::kernels
