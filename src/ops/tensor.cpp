#include "ops/tensor.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/element_type.h"
#include "ir/views.h"

namespace stoker::ops {

int Tensor::axis(int64_t position) const { return wrap_axis(position, rank()); }

Expr Tensor::broadcast_at(const Index& index, const Shape& target) const {
  const size_t skipped = target.size() - rank();
  Index source = part(index, skipped);
  for (int axis = 0; axis < rank(); ++axis) {
    const Expr& own = shape()[axis];
    if (own.is(1))
      source[axis] = 0;
    else if (own != target[skipped + axis] && !proved(less(1, own)))
      source[axis] = minimum(source[axis], own - 1);  // it may turn out to be 1
  }
  return (*this)(source);
}

Expr Tensor::item() const {
  STOKER_CHECK(count().is(1), "expected a scalar, but found {}", describe());
  return (*this)(Index(rank(), 0));
}

Tensor Tensor::reshaped(Shape shape) const { return {*graph_, ir::reshape(*graph_, value_, std::move(shape))}; }

Tensor Tensor::transposed(std::span<const int64_t> order) const {
  STOKER_CHECK(order.size() == rank(), "a permutation of {} axes does not fit {}", order.size(), describe());
  return {*graph_, ir::transpose(*graph_, value_, wrap_axes(order, rank()))};
}

Tensor Tensor::swapped(int64_t first_axis, int64_t second_axis) const {
  std::vector<int64_t> order = axis_range(0, rank());
  std::swap(order[axis(first_axis)], order[axis(second_axis)]);
  return transposed(order);
}

Tensor Tensor::sliced(int axis, const Expr& start, const Expr& extent) const {
  return {*graph_, ir::slice(*graph_, value_, axis, start, extent)};
}

Tensor Tensor::reversed(int axis) const {
  const auto element = [&](const Index& i) { return (*this)(with(i, axis, extent(axis) - 1 - i[axis])); };
  return {*graph_, graph_->map(dtype(), shape(), element)};
}

Tensor Tensor::broadcast_to(const Shape& target) const {
  if (shape() == target) return *this;
  return {*graph_, graph_->map(dtype(), target, [&](const Index& i) { return broadcast_at(i, target); })};
}

Tensor Tensor::cast_to(DType dtype) const {
  if (this->dtype() == dtype) return *this;
  return {*graph_, graph_->map(dtype, shape(), [&](const Index& i) { return cast((*this)(i), dtype); })};
}

std::string Tensor::describe() const { return info(dtype()).label + ir::to_string(shape()); }

int wrap_axis(int64_t position, int64_t rank) {
  STOKER_CHECK(position >= -rank && position < rank, "there is no axis {} at rank {}", position, rank);
  return static_cast<int>(position < 0 ? position + rank : position);
}

std::vector<int> wrap_axes(std::span<const int64_t> positions, int64_t rank) {
  std::vector<int> axes;
  for (const int64_t position : positions) {
    const int axis = wrap_axis(position, rank);
    STOKER_CHECK(std::ranges::count(axes, axis) == 0, "axis {} is named twice", axis);
    axes.push_back(axis);
  }
  return axes;
}

std::vector<int64_t> axis_range(int64_t first, int64_t end) {
  std::vector<int64_t> axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Expr confine(const Expr& position, const Expr& extent) {
  STOKER_CHECK(position.type() == DType::i64, "indices must be signed integers");
  return clamp(select(less(position, 0), position + extent, position), 0, extent - 1);
}

Expr reflect(const Expr& position, const Expr& last) {
  const Expr phase = position % maximum(2 * last, 1);
  return minimum(phase, 2 * last - phase);
}

Expr bits_of(const Expr& word, const Expr& first, int count) {
  const Expr mask = static_cast<int64_t>((uint64_t{1} << count) - 1);
  return ir::apply(Op::bit_and, {ir::apply(Op::shift_right, {word, first}), mask});
}

Exprs with(Exprs list, int position, const Expr& item) {
  list[position] = item;
  return list;
}

Exprs part(const Exprs& list, size_t first, size_t end) {
  end = std::min(end, list.size());
  const auto items = std::span(list).first(end).subspan(std::min(first, end));
  return {items.begin(), items.end()};
}

Exprs join(std::initializer_list<Exprs> lists) {
  Exprs joined;
  for (const Exprs& list : lists) joined.insert(joined.end(), list.begin(), list.end());
  return joined;
}

Expr average(const Expr& total, const Expr& count) {
  const Expr divisor = cast(count, total.type());
  return is_real(total.type()) ? total * (1 / divisor) : ir::apply(Op::div, {total, divisor});
}

Expr lp_term(const Expr& x, int64_t p) {
  STOKER_CHECK(p > 0, "'p' must be positive, but is {}", p);
  return p == 1 ? apply(Op::abs, x) : p == 2 ? square(x) : ir::apply(Op::pow, {apply(Op::abs, x), p});
}

Expr lp_root(const Expr& total, int64_t p) {
  return p == 1   ? total
         : p == 2 ? apply(Op::sqrt, total)
                  : ir::apply(Op::pow, {total, like(total, 1.0 / static_cast<double>(p))});
}

}  // namespace stoker::ops
