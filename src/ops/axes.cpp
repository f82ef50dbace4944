#include "ops/axes.h"

namespace stoker::ops {

Axes::Axes(const Node& node, const Exprs& positions, int rank) {
  Node::Ints known;
  for (const Expr& position : positions)
    if (const auto value = position.integer()) known.push_back(*value);
  if (known.size() == positions.size()) {
    constants_ = wrap_axes(known, rank);
    axes_.assign(constants_->begin(), constants_->end());
    return;
  }
  for (const Expr& position : positions) {
    node.require(both(less_equal(-rank, position), less(position, rank)),
                 fmt::format("each axis must be from {} to {}", -rank, rank - 1));
    const Expr axis = select(less(position, 0), position + rank, position);
    for (const Expr& earlier : axes_) node.require(negation(equal(earlier, axis)), "an axis is named twice");
    axes_.push_back(axis);
  }
}

Expr Axes::has(int axis) const { return pick(axis, Exprs(size(), ir::truth(true)), ir::truth(false)); }

Expr Axes::pick(int axis, std::span<const Expr> values, Expr otherwise) const {
  for (size_t place = 0; place < size(); ++place)
    otherwise = select(equal(axes_[place], axis), values[place], otherwise);
  return otherwise;
}

Exprs first_axes(size_t count) {
  const std::vector<int64_t> axes = axis_range(0, static_cast<int64_t>(count));
  return {axes.begin(), axes.end()};
}

}  // namespace stoker::ops
