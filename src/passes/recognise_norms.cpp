#include <cmath>

#include "ir/calls.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Value;

class NormMatcher {
 public:
  NormMatcher(const Rewriter& rewriter, const ir::Node& node)
      : rewriter_(rewriter), node_(node), index_(indices_of(node.shape)) {}

  std::optional<Value> match(const Expr& body) {
    if (body.op() == Op::div) return match(body.arg(0), body.arg(1));
    if (body.op() != Op::mul) return std::nullopt;
    for (const int side : {0, 1}) {
      const Expr inverse = rewriter_.look_into(body.arg(side));
      if (inverse.op() == Op::div && inverse.arg(0).real() == 1.0) return match(body.arg(1 - side), inverse.arg(1));
    }
    return std::nullopt;
  }

 private:
  std::optional<Value> match(const Expr& deviation, const Expr& spread) {
    const Expr root = rewriter_.look_into(spread);
    if (root.op() != Op::sqrt || deviation.op() != Op::load) return std::nullopt;
    Expr variance = rewriter_.look_into(root.arg(0));
    ir::Norm options{.centred = false};
    if (const auto epsilon = variance.op() == Op::add ? variance.arg(1).real() : std::nullopt) {
      options.epsilon = *epsilon;
      variance = rewriter_.look_into(variance.arg(0));
    }
    for (options.first_axis = node_.rank() - 1; options.first_axis >= 0; --options.first_axis) {
      if (!is_row_mean(variance, deviation * deviation, options.first_axis)) continue;
      const Expr difference = rewriter_.look_into(deviation);
      options.centred = difference.op() == Op::sub &&
                        is_row_mean(rewriter_.look_into(difference.arg(1)), difference.arg(0), options.first_axis);
      const Expr element = options.centred ? difference.arg(0) : deviation;
      return norm(rewriter_.graph, rewriter_.graph.map(node_.dtype, node_.shape, [&](const Index&) { return element; }),
                  options);
    }
    return std::nullopt;
  }

  bool is_row_mean(const Expr& mean, const Expr& term, int first_axis) const {
    const std::span row = std::span(node_.shape).subspan(first_axis);
    const auto length = product(row).integer();
    if ((mean.op() != Op::mul && mean.op() != Op::div) || !length) return false;
    const Expr sum = rewriter_.look_into(mean.arg(0));
    const double factor = mean.arg(1).real().value_or(0);
    const double divisor = mean.op() == Op::div ? factor : 1 / factor;
    if (sum.op() != Op::reduce || sum.combiner() != Op::add || !sum.extent().is(*length) ||
        !(std::abs(divisor / static_cast<double>(*length) - 1) < 1e-6))
      return false;
    const Expr position = ir::index(node_.rank(), *length);
    Index along = index_;
    std::ranges::move(unflatten(position, row), along.begin() + first_axis);
    const Expr found = body_at(sum, position);
    const Expr wanted = substitute(term, along);
    return found == wanted || rewriter_.look_into(found) == wanted;
  }

  const Rewriter& rewriter_;
  const ir::Node& node_;
  Index index_;
};

}  // namespace

void recognise_norms(ir::Graph& graph, const Options& /*options*/) {
  Rewriter::run(graph, [](Rewriter& rewriter, Value value) {
    const ir::Node& node = rewriter.graph[value];
    const auto* map = node.as<ir::Map>();
    return map && is_real(node.dtype) ? NormMatcher(rewriter, node).match(map->body) : std::nullopt;
  });
}

}  // namespace stoker::passes
