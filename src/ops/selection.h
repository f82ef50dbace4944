// Keeping some elements and dropping the rest, so that data decides how many there are.
#pragma once

#include <functional>

#include "ops/node.h"

namespace stoker::ops {

using Formula = std::function<Expr(const Expr&)>;

Tensor vector_of(Node& node, DType dtype, const Expr& length, const Formula& element);

/// An element of a tensor of positions below `extent`. No kernel may trust data to stay in range.
inline Expr position_at(const Tensor& positions, const Index& i, const Expr& extent) {
  return clamp(positions(i), 0, extent - 1);
}

/// A number of elements from 0 to `most`, which the device computes, as a size.
Expr bind_count(Node& node, const Expr& count, const Expr& most);

/// A vector of `length` zeros, but with `value(k)` at `position(k)` for each k below `count`.
Tensor scattered(Node& node, const Expr& length, const Expr& count, const Formula& position, const Formula& value);

/// The positions of the first `count` elements along the last axis, once it is sorted.
Tensor sorted_positions(Node& node, const Tensor& keys, const Expr& count, bool descending);

/// The positions below `length` at which a condition holds.
struct Selection {
  Selection(Node& node, const Expr& length, const Formula& holds);

  /// The position of the k-th.
  Expr operator()(const Expr& k) const { return position_at(positions, {k}, flags.extent(0)); }

  Tensor flags;
  Tensor ranks;  ///< How many there are up to each position, inclusive.
  Expr count;
  Tensor positions;
};

}  // namespace stoker::ops
