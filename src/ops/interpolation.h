// Reading a tensor between its elements.
#pragma once

#include <functional>
#include <vector>

#include "ops/tensor.h"

namespace stoker::ops {

/// One of the neighbours that a point is blended from, along one axis.
struct Tap {
  Expr position;
  Expr weight;                    ///< Empty for the only tap.
  Expr inside = ir::truth(true);  ///< If not, the neighbour is zero.
};
using Taps = std::vector<Tap>;

/// The linear or cubic kernel.
struct Filter {
  bool cubic = false;
  double sharpness = -0.75;  ///< The cubic's slope at distance 1.

  int radius() const { return cubic ? 2 : 1; }
  /// The weight of a neighbour at any distance, in either direction.
  Expr weight(const Expr& distance) const;
  /// The neighbours of a real coordinate. Their positions are held near the range of `extent`, but not within it.
  Taps taps(const Expr& coordinate, const Expr& extent) const;
};

/// The two neighbours of a real coordinate, on an axis with zeros all around it.
Taps linear_taps_in_zeros(const Expr& coordinate, const Expr& extent);

/// The weighted sum over every combination of one tap from each axis.
Expr blend(const std::vector<Taps>& axes, const std::function<Expr(const Index&)>& element);

}  // namespace stoker::ops
