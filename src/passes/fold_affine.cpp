#include <algorithm>
#include <cmath>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Value;

// A product's result is taken to be of ordinary size, so a number beyond this factor from 1 stays outside it.
constexpr double kLargestScale = 128;

struct Line {
  Expr scale;
  Expr shift;
};

/// `expr` as x * scale + shift, where `is_coefficient` accepts all that is not x.
std::optional<Line> line_in(const Expr& expr, const Expr& x, const std::function<bool(const Expr&)>& is_coefficient) {
  if (expr == x) return Line{ir::constant(1, x.type()), ir::constant(0, x.type())};
  const Op op = expr.op();
  if (op != Op::add && op != Op::sub && op != Op::mul && op != Op::div) return std::nullopt;
  const bool swapped = (op == Op::add || op == Op::mul) && is_coefficient(expr.arg(0));
  const Expr& coefficient = expr.arg(swapped ? 0 : 1);
  auto line = is_coefficient(coefficient) ? line_in(expr.arg(swapped ? 1 : 0), x, is_coefficient) : std::nullopt;
  if (!line) return std::nullopt;
  const bool scales = op == Op::mul || op == Op::div;
  if (scales) line->scale = apply(op, {line->scale, coefficient});
  if (!scales || line->shift.real() != 0.0) line->shift = apply(op, {line->shift, coefficient});
  return line;
}

std::optional<Value> fold_into(Rewriter& rewriter, Value value, Value producer) {
  ir::Graph& graph = rewriter.graph;
  const ir::Node& node = graph[value];
  ir::Node product = graph[producer];
  if (!is_product(product) || product.shape != node.shape || product.dtype != node.dtype ||
      rewriter.users(producer).size() != 1)
    return std::nullopt;
  const int column = column_axis(product);
  const auto line =
      line_in(node.as<ir::Map>()->body, graph.at(producer, indices_of(node.shape)), [&](const Expr& expr) {
        return (expr.indices() & ~(uint64_t{1} << column)) == 0 && rewriter.constants.contains(expr);
      });
  if (!line) return std::nullopt;
  const double scale = std::abs(line->scale.real().value_or(1));
  if (!(scale <= kLargestScale && scale >= 1 / kLargestScale)) return std::nullopt;
  const auto at_column = [&](const Expr& expr, const Expr& position) {
    return substitute(expr, Index(node.rank(), position));
  };

  if (line->scale.real() != 1.0) {
    // Scaled weights of a 16-bit model would be rounded a second time.
    const Value weights = product.operands[1];
    if (!rewriter.constants.contains(weights) || size_of(node.dtype) < 4) return std::nullopt;
    product.operands[1] = graph.map(node.dtype, graph[weights].shape, [&](const Index& index) {
      return graph.at(weights, index) * at_column(line->scale, product.as<ir::Conv>() ? index.front() : index.back());
    });
  }
  if (line->shift.real() != 0.0 || product.operands.size() > 2) {
    const Value bias = graph.map(ir::arithmetic_type(node.dtype), {node.shape[column]}, [&](const Index& index) {
      const Expr shift = at_column(line->shift, index[0]);
      return product.operands.size() > 2
                 ? graph.at(product.operands[2], index) * at_column(line->scale, index[0]) + shift
                 : shift;
    });
    product.operands = {product.operands[0], product.operands[1], bias};
  }
  graph.set_origins(product.origins);
  return graph.add(std::move(product));
}

}  // namespace

void fold_affine(ir::Graph& graph, const Options& /*options*/) {
  Rewriter::run(graph, [](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& node = rewriter.graph[value];
    if (!node.as<ir::Map>() || is_view(node) || !is_real(node.dtype)) return std::nullopt;
    for (const Value operand : node.operands)
      if (const auto folded = fold_into(rewriter, value, operand)) return folded;
    return std::nullopt;
  });
}

}  // namespace stoker::passes
