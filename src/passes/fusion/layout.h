// Layout is an order of axes in memory. These functions carry one through the splits and merges of a view.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.h"

namespace stoker::passes {

/// Axes, outermost first.
using AxisOrder = std::vector<int>;

AxisOrder row_major(size_t rank);

/// The order of a loaded tensor's axes that makes the load run through memory as its own indices do.
AxisOrder order_for_reader(const ir::Expr& load);

/// The order of a reader's `rank` axes that makes it run through a tensor with these strides.
AxisOrder order_of_source(const ir::Expr& load, const std::vector<ir::Expr>& strides, size_t rank);

/// The order of a view's axes, by falling stride.
AxisOrder order_of(const std::vector<ir::Expr>& strides);

struct Layout {
  std::vector<ir::Expr> strides;
  ir::Expr count;
};

/// Dense, but with the innermost axis padded to a multiple of `pitch`. An axis of extent 1 gets the stride 0.
Layout lay_out(const ir::Shape& shape, const AxisOrder& order, int pitch = 1);

/// The view of `shape` whose offsets these are, if they are affine.
std::optional<ir::View> as_view(const ir::Expr& offset, const ir::Shape& shape);

/// The index into `shape` at which `offset` equals `position`, if `offset` takes each value below `count` just once.
std::optional<ir::Index> invert(const ir::Expr& offset, const ir::Shape& shape, const ir::Expr& count,
                                const ir::Expr& position);

}  // namespace stoker::passes
