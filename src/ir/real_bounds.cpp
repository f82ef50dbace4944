// Bounds for sizes that are computed in reals, such as floor(height * 0.6). Memory is planned from them.
#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "ir/expr_node.h"

namespace stoker::ir {
namespace {

/// The least and the greatest value, as constants.
using Ends = std::array<Expr, 2>;

double number(const Expr& constant) {
  return constant.real().value_or(static_cast<double>(constant.integer().value_or(0)));
}

// Each operation here is monotonic in each operand, rounding included, so its extremes lie at the operands' ends.
std::vector<Expr> corners(const Expr& expr, const Ends& a, const Ends& b) {
  const Op op = expr.op();
  switch (op) {
    case Op::cast:
      return {fold_cast(a[0], expr.element()), fold_cast(a[1], expr.element())};
    case Op::neg:
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::sqrt:
      return {apply(op, {a[0]}), apply(op, {a[1]})};
    case Op::div:
      if (number(b[0]) <= 0 && number(b[1]) >= 0) return {};
      [[fallthrough]];
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::min:
    case Op::max:
      return {apply(op, {a[0], b[0]}), apply(op, {a[0], b[1]}), apply(op, {a[1], b[0]}), apply(op, {a[1], b[1]})};
    case Op::select:
      return {a[0], a[1], b[0], b[1]};
    default:
      return {};
  }
}

}  // namespace

Bounds bounds_of_truncated(const Expr& size) {
  std::unordered_map<Expr, Ends> known;
  visit(size, [&](const Expr& part) {
    if (part.op() == Op::constant && std::isfinite(number(part))) {
      known.emplace(part, Ends{part, part});
    } else if (part.type() == DType::i64 || part.type() == DType::boolean) {
      known.emplace(part, Ends{part.bounds().low, part.bounds().high});
    } else if (is_real(part.type()) && !part.args().empty()) {
      const auto a = known.find(part.arg(part.op() == Op::select ? 1 : 0));
      const auto b = known.find(part.args().back());
      if (a == known.end() || b == known.end()) return;
      const std::vector<Expr> values = corners(part, a->second, b->second);
      if (values.empty() || !std::ranges::all_of(values, [](const Expr& x) { return std::isfinite(number(x)); }))
        return;
      const auto [low, high] = std::ranges::minmax(values, {}, number);
      known.emplace(part, Ends{low, high});
    }
  });
  const auto ends = known.find(size);
  if (ends == known.end()) return {};
  return {fold_cast(ends->second[0], DType::i64).bounds().low, fold_cast(ends->second[1], DType::i64).bounds().high};
}

}  // namespace stoker::ir
