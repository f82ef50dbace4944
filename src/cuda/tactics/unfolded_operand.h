// A Product's operands as kernels/tile_loader.cuh sees them, and the widest loads that their strides allow.
#pragma once

#include <string>
#include <vector>

#include "ir/program.h"

namespace stoker::cuda {

struct UnfoldedAxis {
  ir::WindowAxis window;
  ir::Expr positions, extent, stride;
};

struct UnfoldedOperand {
  ir::View view;
  ir::Slot slot;
  ir::Expr rows, channels, padded_channels;
  ir::Expr batch_stride, outer_stride, channel_stride;
  std::vector<UnfoldedAxis> axes;
  bool transposed = false;
  int width = 1;

  ir::Expr depth() const;
  /// The loads that 16 bytes take.
  int pieces() const { return 16 / size_of(slot.dtype) / width; }

  /// The definition of a TileLoader's Layout.
  std::string print_layout(const std::string& name) const;
  /// The initialiser of an Operand.
  std::string print() const;
};

struct UnfoldedProduct {
  UnfoldedOperand a, b;
};

UnfoldedProduct unfold(const ir::Group& group, const ir::Product& product);

}  // namespace stoker::cuda
