#include <cmath>
#include <numeric>

#include "ir/calls.h"
#include "passes/fusion/uses.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Value;

constexpr int kLargestMask = 200;

/// How many heads in a row are copies of one.
int64_t repeats_of(const ir::Graph& graph, Value heads) {
  const Index index = indices_of(graph[heads].shape);
  const Expr element = graph.at(heads, index);
  const int64_t count = graph[heads].shape[1].integer().value_or(1);
  for (int64_t repeats = count; repeats > 1; --repeats)
    if (count % repeats == 0 && replace(element, index[1], index[1] / repeats * repeats) == element) return repeats;
  return 1;
}

Value every_nth_head(ir::Graph& graph, Value heads, int64_t step) {
  ir::Shape shape = graph[heads].shape;
  shape[1] = shape[1] / step;
  return graph.map(graph[heads].dtype, shape, [&](Index index) {
    index[1] = index[1] * step;
    return graph.at(heads, index);
  });
}

Expr spelled_out(const Rewriter& rewriter, Expr mask) {
  while (true) {
    const Expr deeper = rewrite_loads(mask, [&](const Expr& load) { return rewriter.look_into(load); });
    if (deeper == mask || deeper.has(Op::reduce) || size_of(deeper) > kLargestMask) return mask;
    mask = deeper;
  }
}

/// Takes the causal part out of a mask.
class Diagonal {
 public:
  explicit Diagonal(const Index& index) : query_(index[2]), key_(index[3]) {}

  /// A finite fill is as good as -inf only if nothing else can mask what is left of the row.
  Expr without(const Expr& mask, bool is_whole = true) {
    if (mask.op() == Op::add) return without(mask.arg(0), false) + without(mask.arg(1), false);
    if (mask.op() != Op::select) return mask;
    const bool fills_first = mask.arg(1).real().value_or(0) < 0;
    const double fill = mask.arg(fills_first ? 1 : 2).real().value_or(0);
    const Expr& kept = mask.arg(fills_first ? 2 : 1);
    const Expr sees = fills_first ? negation(mask.arg(0)) : mask.arg(0);
    if (std::isinf(fill) && fill < 0) return select(without_condition(sees), kept, ir::real(fill, mask.type()));
    return fill <= kAbsorbing && is_whole && kept.real() == 0.0 && take(sees) ? kept : mask;
  }

  std::optional<Expr> offset;

 private:
  Expr without_condition(const Expr& sees) {
    if (sees.op() == Op::logical_and) return both(without_condition(sees.arg(0)), without_condition(sees.arg(1)));
    return take(sees) ? ir::truth(true) : sees;
  }

  bool take(const Expr& sees) {
    const bool negated = sees.op() == Op::logical_not;
    const Expr& test = negated ? sees.arg(0) : sees;
    if (offset || test.op() != Op::less || test.arg(0).type() != DType::i64 || test.has(Op::load)) return false;
    const Expr slack = negated ? test.arg(0) - test.arg(1) : test.arg(1) - test.arg(0) - 1;
    const Expr lead = slack - query_ + key_;
    if (lead.indices() != 0 || lead.bounds().low < 0) return false;
    offset = lead;
    return true;
  }

  Expr query_;
  Expr key_;
};

}  // namespace

void simplify_attention(ir::Graph& graph, const Options& /*options*/) {
  Rewriter::run(graph, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& node = graph[value];
    if (!node.as<ir::Attention>()) return std::nullopt;
    ir::Attention options = *node.as<ir::Attention>();
    std::optional<Value> mask;
    if (node.operands.size() > 3) {
      mask = node.operands[3];
      const ir::Node& whole = graph[*mask];
      const Index index = indices_of(whole.shape);
      Diagonal diagonal(index);
      const Expr rest = diagonal.without(spelled_out(rewriter, graph.at(*mask, index)));
      if (diagonal.offset && !options.causal) {
        options.causal = diagonal.offset;
        mask = graph.map(whole.dtype, whole.shape, [&](const Index&) { return rest; });
      }
      if (graph.at(*mask, index).real() == 0.0) mask.reset();
    }
    const int64_t repeats = std::gcd(repeats_of(graph, node.operands[1]), repeats_of(graph, node.operands[2]));
    const Value k = every_nth_head(graph, node.operands[1], repeats);
    return attention(graph, node.operands[0], k, every_nth_head(graph, node.operands[2], repeats), mask, options);
  });
}

}  // namespace stoker::passes
