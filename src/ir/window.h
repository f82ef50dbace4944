#pragma once

#include <cstdint>
#include <vector>

#include "ir/expr.h"

namespace stoker::ir {

/// How a convolution's window moves along one spatial axis. Output position p and tap t read input position
/// p * stride + t * dilation - before; outside the input lies zero.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr before = 0;
  Expr after = 0;

  Expr output_extent(const Expr& input) const {
    return (input + before + after - (size - 1) * dilation - 1) / stride + 1;
  }
  Expr source(const Expr& position, const Expr& tap) const { return position * stride + tap * dilation - before; }
  bool operator==(const WindowAxis&) const = default;
};

using Window = std::vector<WindowAxis>;

}  // namespace stoker::ir
