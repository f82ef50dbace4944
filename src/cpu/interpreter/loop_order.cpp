#include "cpu/interpreter/loop_order.h"

#include <algorithm>

namespace stoker::cpu {
namespace {

using ir::Expr;
using ir::Op;

/// Below this many columns, a row is less than a vector.
constexpr int kFewColumns = 16;

int64_t most(const Expr& extent) { return extent.bounds().high; }

/// How many loads would jump about in memory if `variable` ran along the columns.
int64_t scattered_loads(const Expr& root, const Expr& variable) {
  return std::ranges::count_if(ir::find_all(root, Op::load), [&](const Expr& load) {
    const auto affine = ir::affine_in(load.arg(0), variable);
    return !affine || !(affine->stride.is(0) || affine->stride.is(1));
  });
}

}  // namespace

// A short last axis gives way to a longer one, unless that would repeat a reduce that a row shares.
std::vector<int> loop_order(const ir::Group& group) {
  std::vector<int> order;
  for (int axis = 0; axis < group.domain.size(); ++axis)
    if (!group.domain[axis].is(1)) order.push_back(axis);
  for (const ir::Store& store : group.stores)
    for (const Expr& reduction : ir::find_all(store.value, Op::reduce))
      if (order.empty() || (reduction.indices() >> order.back() & 1) == 0) return order;
  const auto wide =
      std::find_if(order.rbegin(), order.rend(), [&](int axis) { return most(group.domain[axis]) >= kFewColumns; });
  if (wide != order.rend()) std::rotate(order.rbegin(), wide, wide + 1);
  return order;
}

bool better_lane_by_lane(const Expr& reduction, const Expr& column) {
  if (reduction.extent().uses(column)) return true;
  if (most(reduction.extent()) < 2 * kFewColumns) return false;
  return most(column.extent()) < kFewColumns ||
         scattered_loads(reduction.arg(1), reduction.arg(0)) < scattered_loads(reduction.arg(1), column);
}

bool suits_rows(const Expr& value, const Expr& row, const Expr& column) {
  return std::ranges::none_of(ir::find_all(value, Op::reduce), [&](const Expr& reduction) {
    return reduction.has_free_counter() || reduction.extent().uses(row) ||
           (reduction.uses(column) && better_lane_by_lane(reduction, column));
  });
}

}  // namespace stoker::cpu
