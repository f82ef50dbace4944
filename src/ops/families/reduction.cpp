// Operators that fold along axes.
#include <utility>

#include "ir/calls.h"
#include "ops/axes.h"
#include "ops/rows.h"
#include "ops/scan.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

/// The statistic of each row of `x`, in any type.
using Statistic = std::function<Tensor(const Tensor& x, const Rows& rows)>;

Tensor keep_or_drop_axes(Node& node, const Rows& rows, const Tensor& statistic) {
  return node.flag("keepdims", true) ? statistic : rows.squeeze(statistic);
}

/// Where data decides the axes, each is seen as two, one kept and one folded, of which one or the other has extent 1.
Tensor reduce_chosen_axes(Node& node, const Tensor& x, const Axes& axes, const Statistic& statistic) {
  const int rank = x.rank();
  Shape kept;
  Shape folded;
  for (int axis = 0; axis < rank; ++axis) {
    kept.push_back(select(axes.has(axis), 1, x.extent(axis)));
    folded.push_back(select(axes.has(axis), x.extent(axis), 1));
  }
  const Tensor doubled = node.map(x.dtype(), join({kept, folded}), [&](const Index& i) {
    Index source;
    for (int axis = 0; axis < rank; ++axis) source.push_back(i[axis] + i[rank + axis]);
    return x(source);
  });
  const Rows rows(doubled, wrap_axes(axis_range(rank, 2L * rank), 2L * rank));
  const Tensor result = rows.squeeze(statistic(doubled, rows).cast_to(x.dtype()));
  if (node.flag("keepdims", true)) return result;

  STOKER_CHECK(std::cmp_less_equal(axes.size(), rank), "{} axes do not fit {}", axes.size(), x.describe());
  Shape shape(rank - axes.size(), 1);
  Expr place = 0;
  for (int axis = 0; axis < rank; ++axis) {
    for (int64_t k = 0; k < std::ssize(shape); ++k)
      shape[k] = select(both(negation(axes.has(axis)), equal(place, k)), x.extent(axis), shape[k]);
    place = place + select(axes.has(axis), 0, 1);
  }
  return node.map(x.dtype(), shape, [&](const Index& i) { return result(unflatten(flatten(i, shape), kept)); });
}

auto reduction(const Statistic& statistic) {
  return [statistic](Node& node) {
    const Tensor x = node.input(0);
    Exprs named = node.list("axes", 1).value_or(Exprs{});
    if (!node.flag("noop_with_empty_axes") && named.empty()) named = first_axes(x.rank());
    const Axes axes(node, named, x.rank());
    const auto& constants = axes.constants();
    if (!constants) return reduce_chosen_axes(node, x, axes, statistic);
    const Rows rows(x, *constants);
    return keep_or_drop_axes(node, rows, statistic(x, rows).cast_to(x.dtype()));
  };
}

auto global_pool(const Statistic& statistic) {
  return [statistic](Node& node) {
    const Tensor x = node.real_input(0, 2);
    return statistic(x, Rows(x, wrap_axes(axis_range(2, x.rank()), x.rank()))).cast_to(x.dtype());
  };
}

/// finish(the sum of term(x))
Statistic sum_of(const std::function<Expr(const Expr&)>& term,
                 const std::function<Expr(const Expr&)>& finish = std::identity()) {
  return [=](const Tensor& x, const Rows& rows) {
    return rows.statistic(x.dtype(), [&](const Index& row) {
      return finish(rows.fold(Op::add, row, [&](const Index& i) { return term(x(i)); }));
    });
  };
}

Statistic folding(Op combiner) {
  return [combiner](const Tensor& x, const Rows& rows) {
    return rows.statistic(x.dtype(), [&](const Index& row) {
      if (x.dtype() == DType::boolean) return rows.fold(combiner == Op::max ? Op::logical_or : Op::logical_and, row, x);
      const Expr result = rows.fold(combiner, row, x);
      // An empty row gives the extreme of the element type, not that of the arithmetic type.
      return combiner == Op::mul || is_real(x.dtype()) || proved(less(0, rows.length())) ? result
                                                                                         : saturate(result, x.dtype());
    });
  };
}

/// A function of reals. Integers go through FP64.
auto real_function(Op op) {
  return
      [op](const Expr& x) { return is_real(x.type()) ? apply(op, x) : cast(apply(op, cast(x, DType::f64)), x.type()); };
}

Expr magnitude(const Expr& x) { return apply(Op::abs, x); }

Tensor mean(const Tensor& x, const Rows& rows) {
  return rows.statistic(x.dtype(),
                        [&](const Index& row) { return average(rows.fold(Op::add, row, x), rows.length()); });
}

Tensor log_sum_exp(const Tensor& x, const Rows& rows) {
  if (!is_real(x.dtype())) return log_sum_exp(x.cast_to(DType::f64), rows.over(x.cast_to(DType::f64)));
  const Tensor peak = rows.peak();
  const Tensor rest = rows.log_sum_exp_below(peak);
  return rows.statistic(x.dtype(), [&](const Index& row) { return peak(row) + rest(row); });
}

Results global_lp_pool(Node& node) {
  const int64_t p = node.integer("p", 2);
  return global_pool(
      sum_of([p](const Expr& x) { return lp_term(x, p); }, [p](const Expr& x) { return lp_root(x, p); }))(node);
}

/// The position of each row's greatest or least element. NaN wins, as it does in the extreme itself.
Tensor position_of_extreme(const Tensor& x, const Rows& rows, int axis, Op extreme, bool last) {
  const Tensor best = folding(extreme)(x, rows);
  return rows.statistic(DType::i64, [&](const Index& row) {
    return rows.fold(last ? Op::max : Op::min, row, [&](const Index& i) {
      const Expr is_best = equal(x(i), best(row));
      return select(is_real(x.dtype()) ? either(is_best, apply(Op::is_nan, x(i))) : is_best, i[axis],
                    last ? 0 : rows.length() - 1);
    });
  });
}

auto arg_extreme(Op extreme) {
  return [extreme](Node& node) {
    const Tensor x = node.input(0);
    const int axis = x.axis(node.integer("axis", 0));
    const Rows rows(x, {axis});
    return keep_or_drop_axes(node, rows, position_of_extreme(x, rows, axis, extreme, node.flag("select_last_index")));
  };
}

/// Before opset 13, the softmax family works on all the axes from "axis" on, taken as one.
auto along_axis(Tensor (*operation)(Node&, const Tensor&, int)) {
  return [operation](Node& node) {
    const Tensor x = node.real_input(0);
    const int axis = x.axis(node.integer("axis", node.opset() < 13 ? 1 : -1));
    if (node.opset() >= 13 || axis == x.rank() - 1) return operation(node, x, axis);
    const Tensor merged = x.reshaped(join({part(x.shape(), 0, axis), {product(part(x.shape(), axis))}}));
    return operation(node, merged, axis).reshaped(x.shape());
  };
}

Tensor softmax(Node& node, const Tensor& x, int axis) { return node.wrap(ir::softmax(node.graph(), x.value(), axis)); }

Tensor log_softmax(Node& node, const Tensor& x, int axis) {
  const Rows rows(x, {axis});
  const Tensor peak = rows.peak();
  const Tensor rest = rows.log_sum_exp_below(peak);
  return node.map(x.dtype(), x.shape(), [&](const Index& i) { return x(i) - rows.read(peak, i) - rows.read(rest, i); });
}

Tensor hardmax(Node& node, const Tensor& x, int axis) {
  const Rows rows(x, {axis});
  const Tensor best = position_of_extreme(x, rows, axis, Op::max, false);
  return node.map(x.dtype(), x.shape(),
                  [&](const Index& i) { return cast(equal(i[axis], rows.read(best, i)), x.dtype()); });
}

Tensor accumulated(Node& node, const Tensor& x, int axis, Op combiner) {
  const bool reverse = node.flag("reverse");
  const Tensor totals = scan(node, reverse ? x.reversed(axis) : x, axis, combiner);
  const int lag = node.flag("exclusive") ? 1 : 0;
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Expr last = (reverse ? x.extent(axis) - 1 - i[axis] : i[axis]) - lag;
    return select(less(last, 0), identity_of(combiner, ir::arithmetic_type(x.dtype())), totals(with(i, axis, last)));
  });
}

auto cumulative(Op combiner) {
  return [combiner](Node& node) {
    const Tensor x = node.input(0);
    const Axes axes(node, {known_item(node.input(1))}, x.rank());
    return node.map(x.dtype(), x.shape(), [&](const Index& i) {
      Expr element = ir::constant(0, x.dtype());
      for (int axis = 0; axis < x.rank(); ++axis)
        if (!axes.has(axis).is(0)) element = select(axes.has(axis), accumulated(node, x, axis, combiner)(i), element);
      return element;
    });
  };
}

}  // namespace

Family reduction_operators() {
  return {
      {"ArgMax", arg_extreme(Op::max)},
      {"ArgMin", arg_extreme(Op::min)},
      {"CumProd", cumulative(Op::mul)},
      {"CumSum", cumulative(Op::add)},
      {"GlobalAveragePool", global_pool(mean)},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_pool(folding(Op::max))},
      {"Hardmax", along_axis(hardmax)},
      {"LogSoftmax", along_axis(log_softmax)},
      {"ReduceL1", reduction(sum_of(magnitude))},
      {"ReduceL2", reduction(sum_of(square, real_function(Op::sqrt)))},
      {"ReduceLogSum", reduction(sum_of(std::identity(), real_function(Op::log)))},
      {"ReduceLogSumExp", reduction(log_sum_exp)},
      {"ReduceMax", reduction(folding(Op::max))},
      {"ReduceMean", reduction(mean)},
      {"ReduceMin", reduction(folding(Op::min))},
      {"ReduceProd", reduction(folding(Op::mul))},
      {"ReduceSum", reduction(sum_of(std::identity()))},
      {"ReduceSumSquare", reduction(sum_of(square))},
      {"Softmax", along_axis(softmax)},
  };
}

}  // namespace stoker::ops
