#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/node.h"

namespace stoker::ops {

/// A list of distinct axes, which data may decide. Where it is constant, every choice among them folds away.
class Axes {
 public:
  Axes(const Node& node, const Exprs& positions, int rank);

  size_t size() const { return axes_.size(); }
  /// Nothing if data decides them.
  const std::optional<std::vector<int>>& constants() const { return constants_; }
  Expr has(int axis) const;
  /// The entry of `values` at the axis's place in the list, or `otherwise` if it has none.
  Expr pick(int axis, std::span<const Expr> values, Expr otherwise) const;

 private:
  Exprs axes_;
  std::optional<std::vector<int>> constants_;
};

/// 0 to `count` - 1, for a node that names no axes.
Exprs first_axes(size_t count);

}  // namespace stoker::ops
