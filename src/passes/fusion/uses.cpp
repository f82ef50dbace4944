#include "passes/fusion/uses.h"

#include <algorithm>
#include <unordered_set>

#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;

class UseFinder {
 public:
  UseFinder(const Formula& formula, ir::Value value, double elements)
      : formula_(formula), value_(value), elements_(elements), loops_(indices_of(formula.shape)) {
    std::erase_if(loops_, [](const Expr& index) { return index.is(0); });
    find(formula.element, Place::open);
  }

  std::vector<Use> uses;

 private:
  enum class Place {
    open,
    guarded,  ///< Under a select.
    choice,   ///< Under a select between two tensors, as in a concatenation.
  };

  void find(const Expr& expr, Place place) {
    if (!expr.has(Op::load) || !seen_.insert(expr).second) return;
    if (expr.op() == Op::reduce) return find_in_reduce(expr, place);
    if (expr.op() == Op::load && expr.id() == value_) record(expr, place);
    if (expr.op() == Op::select)
      place = std::max(place, expr.arg(1).has(Op::load) && expr.arg(2).has(Op::load) ? Place::choice : Place::guarded);
    for (const Expr& arg : expr.args()) find(arg, place);
  }

  void find_in_reduce(const Expr& reduction, Place place) {
    const ir::Shape row = extents_of(formula_.shape, formula_.row_axes);
    if (formula_.row_axes != 0 && (reduction.indices() & formula_.row_axes) == 0 && !reduction.has_free_counter() &&
        reduction.extent() == product(row)) {
      // A kernel holds the row in registers, so all its passes over the row count as one.
      return find(body_at(reduction, flatten(extents_of(indices_of(formula_.shape), formula_.row_axes), row)), place);
    }
    loops_.push_back(reduction.arg(0));
    find(reduction.arg(1), place);
    loops_.pop_back();
  }

  void record(const Expr& load, Place place) {
    double positions = 1;
    double repeats = 1;
    for (const Expr& loop : loops_)
      (load.uses(loop) ? positions : repeats) *= static_cast<double>(loop.extent().bounds().high);
    uses.push_back(
        {load, repeats * (place == Place::choice ? std::min(positions, elements_) : positions), place != Place::open});
  }

  const Formula& formula_;
  ir::Value value_;
  double elements_;
  std::vector<Expr> loops_;
  std::unordered_set<Expr> seen_;
};

}  // namespace

std::vector<Use> uses_in(const Formula& formula, ir::Value value, double elements) {
  return UseFinder(formula, value, elements).uses;
}

ir::Shape extents_of(const ir::Shape& shape, uint64_t axes) {
  ir::Shape extents;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if ((axes >> axis & 1) != 0) extents.push_back(shape[axis]);
  return extents;
}

int size_of(const Expr& expr) {
  int size = 0;
  visit(expr, [&](const Expr&) { ++size; });
  return size;
}

double cost_of(const Expr& expr) {
  constexpr double kFunctionCost = 8;
  double cost = 0;
  visit(expr, [&](const Expr& part) {
    const bool is_function =
        part.op() == Op::div || part.op() == Op::pow || (part.op() >= Op::sqrt && part.op() <= Op::gelu);
    if (part.has(Op::load) || (is_real(part.type()) && !part.real())) cost += is_function ? kFunctionCost : 1;
  });
  return cost;
}

}  // namespace stoker::passes
