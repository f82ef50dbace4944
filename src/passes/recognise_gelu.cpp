#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/passes.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;

bool is_near(double value, double wanted) { return std::abs(value / wanted - 1) < 1e-7; }

/// x, if the factor is 1 + erf(x / sqrt 2).
std::optional<Expr> gate_of(const Expr& factor) {
  if (factor.op() != Op::add || factor.arg(1).real() != 1.0 || factor.arg(0).op() != Op::erf) return std::nullopt;
  const Expr& scaled = factor.arg(0).arg(0);
  if (scaled.op() != Op::div && scaled.op() != Op::mul) return std::nullopt;
  const double constant = scaled.arg(1).real().value_or(0);
  if (!is_near(scaled.op() == Op::div ? constant : 1 / constant, std::numbers::sqrt2)) return std::nullopt;
  return scaled.arg(0);
}

std::optional<Expr> match(const Expr& expr) {
  if (expr.op() != Op::mul || expr.type() != DType::f32) return std::nullopt;
  for (const int side : {0, 1}) {
    const Expr& pair = expr.arg(side);
    if (pair.op() != Op::mul) continue;
    const std::vector<Expr> factors{pair.arg(0), pair.arg(1), expr.arg(1 - side)};
    const auto has = [&](const Expr& factor) { return std::ranges::find(factors, factor) != factors.end(); };
    for (const Expr& factor : factors)
      if (const auto x = gate_of(factor); x && has(*x) && has(ir::real(0.5))) return apply(Op::gelu, {*x});
  }
  return std::nullopt;
}

}  // namespace

Expr recognise_gelu(const Expr& expr) { return expr.has(Op::erf) ? rewrite(expr, match) : expr; }

}  // namespace stoker::passes
