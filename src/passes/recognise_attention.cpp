#include <algorithm>

#include "ir/calls.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Value;

// How many nodes may lie between the first product and the softmax.
constexpr int kDeepestScores = 12;

/// product * scale + mask
struct Scores {
  Expr product;
  double scale = 1;
  Expr mask = ir::real(0);
};

std::optional<double> constant_factor(const Expr& expr) {
  const auto constant = expr.op() == Op::mul || expr.op() == Op::div ? expr.arg(1).real() : std::nullopt;
  return constant && expr.op() == Op::div ? 1 / *constant : constant;
}

bool is_real_cast(const Expr& expr) { return expr.op() == Op::cast && expr.arg(0).type() == expr.type(); }

std::optional<Scores> match_scores(const Rewriter& rewriter, const Expr& expr, int depth) {
  if (depth > kDeepestScores) return std::nullopt;
  const auto inside = [&](const Expr& part) { return match_scores(rewriter, part, depth + 1); };
  if (expr.op() == Op::load) {
    const ir::Node& node = rewriter.graph[expr.id()];
    if (node.as<ir::MatMul>() && node.operands.size() == 2) return Scores{expr};
    return node.as<ir::Map>() ? inside(rewriter.look_into(expr)) : std::nullopt;
  }
  if (is_real_cast(expr)) return inside(expr.arg(0));
  if (const auto factor = constant_factor(expr); factor && *factor > 0)
    if (const auto scores = inside(expr.arg(0)))
      return Scores{scores->product, scores->scale * *factor, scores->mask * ir::real(*factor)};
  if (expr.op() == Op::add)
    for (const int side : {0, 1})
      if (const auto scores = inside(expr.arg(side)))
        return Scores{scores->product, scores->scale, scores->mask + expr.arg(1 - side)};
  if (expr.op() == Op::select) {
    for (const int arm : {1, 2}) {
      const Expr& fill = expr.arg(3 - arm);
      const auto scores = fill.real().value_or(0) <= kAbsorbing ? inside(expr.arg(arm)) : std::nullopt;
      if (scores)
        return Scores{scores->product, scores->scale,
                      select(arm == 1 ? expr.arg(0) : negation(expr.arg(0)), scores->mask, fill)};
    }
  }
  return std::nullopt;
}

/// The load of a softmax that a product's left operand comes down to.
std::optional<Expr> match_weights(const Rewriter& rewriter, Expr weight, ir::Attention& options) {
  while (weight.op() != Op::load || !rewriter.graph[weight.id()].as<ir::Softmax>()) {
    const bool is_guard = weight.op() == Op::select && weight.arg(1).real() == 0.0 &&
                          rewriter.look_into(weight.arg(0)) == apply(Op::is_nan, {weight.arg(2)});
    const Expr next = is_guard ? weight.arg(2) : is_real_cast(weight) ? weight.arg(0) : rewriter.look_into(weight);
    if (next == weight) return std::nullopt;
    options.zero_masked_rows |= is_guard;
    weight = next;
  }
  return weight;
}

// Exporters scale the queries, the keys or both before multiplying them.
Expr without_scale(const Rewriter& rewriter, const Expr& element, double& scale) {
  const Expr definition = rewriter.look_into(element);
  const auto factor = constant_factor(definition);
  if (!factor || *factor <= 0 || definition.arg(0).op() != Op::load) return element;
  scale *= *factor;
  return without_scale(rewriter, definition.arg(0), scale);
}

Index followed_by(Index leading, const Expr& row, const Expr& column) {
  leading.insert(leading.end(), {row, column});
  return leading;
}

std::optional<Value> match(Rewriter& rewriter, Value value) {
  ir::Graph& graph = rewriter.graph;
  const ir::Node& mix = graph[value];
  if (!mix.as<ir::MatMul>() || mix.operands.size() != 2 || mix.rank() < 3 ||
      graph[mix.operands[1]].rank() != mix.rank() || ir::arithmetic_type(mix.dtype) != DType::f32)
    return std::nullopt;

  // Everything is expressed over [batch, head, query, key].
  const ir::Shape& square = graph[mix.operands[0]].shape;
  const std::span outer = std::span(square).first(mix.rank() - 3);
  const ir::Shape shape{product(outer), square[mix.rank() - 3], square[mix.rank() - 2], square.back()};
  const Index at = indices_of(shape);
  const auto leading = [&](const Index& index) {
    Index result = unflatten(index[0], outer);
    result.push_back(index[1]);
    return result;
  };
  const auto runs_along = [&](const Expr& load, size_t axis) {
    const auto uses_key = [&](const Expr& position) { return position.uses(at[3]); };
    return load.arg(axis) == at[3] && graph[load.id()].shape[axis] == shape[3] &&
           std::ranges::count_if(load.args(), uses_key) == 1;
  };

  ir::Attention options;
  const auto weight =
      match_weights(rewriter, graph.at(mix.operands[0], followed_by(leading(at), at[2], at[3])), options);
  if (!weight || weight->type() != DType::f32 || !runs_along(*weight, graph[weight->id()].as<ir::Softmax>()->axis))
    return std::nullopt;
  const auto scores = match_scores(rewriter, graph.at(graph[weight->id()].operands[0], index_of(*weight)), 0);
  if (!scores) return std::nullopt;
  const ir::Node& dots = graph[scores->product.id()];
  Index pair = index_of(scores->product);
  if (!runs_along(scores->product, pair.size() - 1) || dots.dtype != mix.dtype ||
      graph[dots.operands[1]].rank() != dots.rank())
    return std::nullopt;
  const Expr query = pair[pair.size() - 2];
  pair.resize(pair.size() - 2);
  if (std::ranges::any_of(pair, [&](const Expr& position) { return position.uses(at[2]); })) return std::nullopt;

  options.scale = scores->scale;
  const Expr& depth = graph[dots.operands[0]].shape.back();
  const Value q = graph.map(mix.dtype, {shape[0], shape[1], shape[2], depth}, [&](const Index& index) {
    return without_scale(rewriter, graph.at(dots.operands[0], followed_by(pair, query, index[3])), options.scale);
  });
  const Value k = graph.map(mix.dtype, {shape[0], shape[1], shape[3], depth}, [&](const Index& index) {
    return without_scale(rewriter, graph.at(dots.operands[1], followed_by(pair, index[3], index[2])), options.scale);
  });
  const Value v = graph.map(mix.dtype, {shape[0], shape[1], shape[3], mix.shape.back()}, [&](const Index& index) {
    return graph.at(mix.operands[1], followed_by(leading(index), index[2], index[3]));
  });
  std::optional<Value> mask;
  if (scores->mask.real() != 0.0) mask = graph.map(DType::f32, shape, [&](const Index&) { return scores->mask; });

  graph.set_origins(ir::joined(ir::joined(dots.origins, graph[weight->id()].origins), mix.origins));
  const Value result = attention(graph, q, k, v, mask, options);
  return graph.map(mix.dtype, mix.shape, [&](const Index& index) {
    const size_t head = outer.size();
    return graph.at(result, {flatten(index, outer), index[head], index[head + 1], index[head + 2]});
  });
}

}  // namespace

void recognise_attention(ir::Graph& graph, const Options& /*options*/) { Rewriter::run(graph, match); }

}  // namespace stoker::passes
