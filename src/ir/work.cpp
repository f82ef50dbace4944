#include "ir/work.h"

#include <algorithm>
#include <unordered_map>

namespace stoker::ir {
namespace {

double most(const Expr& extent) {
  return extent.has(Op::load) ? 1 : static_cast<double>(std::max<int64_t>(extent.bounds().high, 0));
}

/// The positions that differ along the axes whose bits are set.
double positions(const Shape& domain, uint64_t axes) {
  double count = 1;
  for (size_t axis = 0; axis < domain.size(); ++axis)
    if (axes >> axis & 1) count *= most(domain[axis]);
  return count;
}

}  // namespace

double most_work(const Group& group) {
  if (group.as<Product>() || group.as<FusedAttention>()) return most_work(with_call_inlined(group));
  double work = positions(group.domain, ~uint64_t{0});
  for (const Store& store : group.stores) {
    if (!store.value.has(Op::reduce)) continue;
    // The terms of the reduces inside an expression that start anew for each value of a counter around it.
    std::unordered_map<Expr, double> repeated;
    visit(store.value, [&](const Expr& expr) {
      double terms = 1;
      for (const Expr& arg : expr.args()) terms = std::max(terms, repeated.at(arg));
      if (expr.op() == Op::reduce) {
        terms *= most(expr.extent());
        work += terms * positions(group.domain, expr.indices());
      }
      repeated[expr] = expr.has_free_counter() ? terms : 1;
    });
  }
  return work;
}

}  // namespace stoker::ir
