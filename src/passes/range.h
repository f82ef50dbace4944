// Interval arithmetic on real expressions, to tell what may not fit in half precision.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <unordered_map>

#include "base/host_tensor.h"
#include "ir/expr.h"

namespace stoker::passes {

struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  double magnitude() const { return std::max(-low, high); }
  Range joined(Range other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
};

/// Of an f32, f16 or bf16 tensor; any other's is unknown.
Range range_of(const HostTensor& tensor);

/// Of an expression, and of each part of it.
using Ranges = std::unordered_map<ir::Expr, Range>;

/// `loaded` gives the range of a value that the expression loads.
Ranges ranges_in(const ir::Expr& expr, const std::function<Range(int)>& loaded);
inline Range range_of(const ir::Expr& expr, const std::function<Range(int)>& loaded) {
  return ranges_in(expr, loaded).at(expr);
}

}  // namespace stoker::passes
