#include "ops/rows.h"

#include <algorithm>
#include <limits>

namespace stoker::ops {

Rows::Rows(const Tensor& x, std::vector<int> axes) : x_(x), axes_(std::move(axes)) {
  std::ranges::sort(axes_);
  for (const int axis : axes_) extents_.push_back(x.extent(axis));
}

Index Rows::element(Index member, const Expr& position) const {
  const Index coordinates = position.is(0) ? Index(axes_.size(), 0) : unflatten(position, extents_);
  for (size_t k = 0; k < axes_.size(); ++k) member[axes_[k]] = coordinates[k];
  return member;
}

Expr Rows::fold(Op combiner, const Index& member, const Term& term) const {
  return reduce(combiner, length(), [&](const Expr& position) { return term(element(member, position)); });
}

Tensor Rows::statistic(DType dtype, const Term& formula) const {
  Shape shape = x_.shape();
  for (const int axis : axes_) shape[axis] = 1;
  return {x_.graph(), x_.graph().map(dtype, shape, formula)};
}

Tensor Rows::squeeze(const Tensor& statistic) const {
  Shape shape;
  for (int axis = 0; axis < x_.rank(); ++axis)
    if (!std::ranges::binary_search(axes_, axis)) shape.push_back(x_.extent(axis));
  return statistic.reshaped(shape);
}

Tensor Rows::mean() const {
  return statistic(ir::arithmetic_type(x_.dtype()),
                   [&](const Index& row) { return average(fold(Op::add, row, x_), length()); });
}

Tensor Rows::variance(const Tensor& mean) const {
  return statistic(mean.dtype(), [&](const Index& row) {
    return average(fold(Op::add, row, [&](const Index& i) { return square(x_(i) - mean(row)); }), length());
  });
}

Tensor Rows::peak() const {
  return statistic(ir::arithmetic_type(x_.dtype()), [&](const Index& row) {
    const Expr most = fold(Op::max, row, x_);
    return select(less(apply(Op::abs, most), like(most, std::numeric_limits<double>::infinity())), most, 0);
  });
}

Tensor Rows::log_sum_exp_below(const Tensor& peak) const {
  return statistic(peak.dtype(), [&](const Index& row) {
    // The peak's own term, 1, is kept out of the sum, where it would swamp small ones.
    const auto is_peak = [&](const Index& i) { return equal(x_(i), peak(row)); };
    const Expr peaks = fold(Op::add, row, [&](const Index& i) { return cast(is_peak(i), peak.dtype()); });
    const Expr others =
        fold(Op::add, row, [&](const Index& i) { return select(is_peak(i), 0, apply(Op::exp, x_(i) - peak(row))); });
    return apply(Op::log1p, peaks - 1 + others);
  });
}

}  // namespace stoker::ops
