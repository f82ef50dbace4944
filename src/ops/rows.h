#pragma once

#include <functional>
#include <vector>

#include "ops/tensor.h"

namespace stoker::ops {

/// A tensor's elements, grouped into the rows that run along some of its axes. A statistic of the rows is a tensor of
/// the same rank, with extent 1 on those axes.
class Rows {
 public:
  /// A formula of one element of a row, given its index in the tensor.
  using Term = std::function<Expr(const Index&)>;

  Rows(const Tensor& x, std::vector<int> axes);

  /// The same rows of another tensor of this shape.
  Rows over(const Tensor& other) const { return {other, axes_}; }

  Expr length() const { return product(extents_); }
  /// The index of element `position` of the row that holds `member`.
  Index element(Index member, const Expr& position) const;
  /// Folds `term` over the row that holds `member`.
  Expr fold(Op combiner, const Index& member, const Term& term) const;

  /// One value for each row.
  Tensor statistic(DType dtype, const Term& formula) const;
  /// A statistic's value for the row that holds `member`.
  Expr read(const Tensor& statistic, const Index& member) const { return statistic(element(member, 0)); }
  /// The statistic without its axes of extent 1.
  Tensor squeeze(const Tensor& statistic) const;

  // Statistics, held in the type that arithmetic is done in.
  Tensor mean() const;
  Tensor variance(const Tensor& mean) const;
  /// What to subtract before `exp` so that it cannot overflow: the greatest element, or 0 if that is infinite.
  Tensor peak() const;
  /// log(sum(exp(x - peak)))
  Tensor log_sum_exp_below(const Tensor& peak) const;

 private:
  Tensor x_;
  std::vector<int> axes_;
  Shape extents_;
};

}  // namespace stoker::ops
