// Builds Groups by hand.
#pragma once

#include "ir/program.h"

namespace stoker::test {

/// Adds a slot, whose buffer has the slot's own number.
int add_slot(ir::Group& group, DType dtype, const ir::Expr& count, bool constant = false);

/// Adds a slot that holds a row-major tensor.
ir::View add_tensor(ir::Group& group, DType dtype, const ir::Shape& shape, bool constant = false);

/// Adds a row-major tensor of the domain's shape, and returns its element at the domain's position.
ir::Expr add_input(ir::Group& group, DType dtype);

/// Adds a row-major tensor of the domain's shape, and a store of `value` into it. Returns the slot.
int add_output(ir::Group& group, DType dtype, const ir::Expr& value);

/// a[batch, rows, depth] times a constant b[batch, columns, depth], in slots 0 and 1, with no store yet.
ir::Group matmul_group(DType dtype, const ir::Expr& batch, const ir::Expr& rows, const ir::Expr& columns,
                       const ir::Expr& depth);

/// a[image, spatial..., channel] convolved with constant filters, in slots 0 and 1, with no store yet. The domain is
/// [groups, pixels, filters / groups].
ir::Group conv_group(DType dtype, const ir::Shape& input, int64_t filters, const ir::Window& window,
                     int64_t groups = 1);

/// A product of levels, with shifts for each column, a shortcut, and two stores of levels. On a Trial's data all of its
/// arithmetic is exact.
ir::Group requantised(ir::Group group);

}  // namespace stoker::test
