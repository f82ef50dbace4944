// A linear map of each row commutes with whatever mixes rows alike in every channel, such as a resize, and composes
// with another linear map. Both let it run on less.
#include <algorithm>

#include "ir/calls.h"
#include "ir/views.h"
#include "passes/linear.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Value;

/// Whether the expression is a weighted sum of loads that use the channel, with weights that do not.
bool is_mixture(const Expr& expr, const Expr& channel) {
  const auto is_term = [&](const Expr& part) { return part.real() == 0.0 || is_mixture(part, channel); };
  if (!expr.uses(channel)) return false;
  switch (expr.op()) {
    case Op::load:
      return true;
    case Op::add:
    case Op::sub:
      return is_term(expr.arg(0)) && is_term(expr.arg(1));
    case Op::mul:
      return expr.arg(0).uses(channel) != expr.arg(1).uses(channel) &&
             is_mixture(expr.arg(expr.arg(0).uses(channel) ? 0 : 1), channel);
    case Op::select:
      return !expr.arg(0).uses(channel) && is_term(expr.arg(1)) && is_term(expr.arg(2));
    default:
      return false;
  }
}

class Shrinker {
 public:
  explicit Shrinker(Rewriter& rewriter) : rewriter_(rewriter), graph_(rewriter.graph) {}

  std::optional<Value> shrink(const Linear& linear) {
    if (!is_sole_reader(linear.input)) return std::nullopt;
    if (const auto composed = compose(linear)) return composed;
    if (const auto source = upsampled(linear.input, linear.axis)) return hoist(linear, *source);
    return split(linear);
  }

 private:
  struct Source {
    Value value;
    int axis;
  };

  bool is_sole_reader(Value value) { return rewriter_.users(value).size() <= 1; }
  Value shrink_or_build(const Linear& linear) {
    const auto smaller = shrink(linear);
    return smaller ? *smaller : build(graph_, linear);
  }

  /// A Map of the shape that the linear map gives.
  Value result(const Linear& linear, const std::function<Expr(const Index&)>& element) {
    ir::Shape shape = graph_[linear.input].shape;
    shape[linear.axis] = graph_[linear.weights].shape[1];
    return graph_.map(DType::f32, shape, element);
  }

  /// `pattern`, an expression of the input's indices, at the result's, and reading `replacement` in place of `source`.
  Expr redirect(const Expr& pattern, const Index& index, Value source, Value replacement) const {
    return rewrite_loads(substitute(pattern, index), [&](const Expr& load) {
      return load.id() == source ? graph_.at(replacement, index_of(load)) : load;
    });
  }

  std::optional<Value> compose(const Linear& second) {
    const Index index = indices_of(graph_[second.input].shape);
    const Expr element = graph_.at(second.input, index);
    const auto axis = channel_axis(graph_, element, index[second.axis]);
    const auto first = axis && is_sole_reader(element.id()) ? as_linear(rewriter_, element.id()) : std::nullopt;
    if (!first || first->axis != axis || product(graph_[element.id()].shape) != product(graph_[second.input].shape))
      return std::nullopt;
    const ir::Shape& inner = graph_[first->weights].shape;
    const ir::Shape& outer = graph_[second.weights].shape;
    if (most_elements(ir::Shape{inner[0], outer[1]}) > most_elements(inner) + most_elements(outer)) return std::nullopt;

    Linear both{first->input, first->axis, matmul(graph_, first->weights, second.weights), second.bias};
    if (first->bias)
      both.bias =
          reshape(graph_, matmul(graph_, reshape(graph_, *first->bias, {1, outer[0]}), second.weights, second.bias),
                  {outer[1]});
    const Value composed = build(graph_, both);
    graph_.edit(composed).origins = ir::joined(graph_[composed].origins, graph_[element.id()].origins);
    return result(second, [&](const Index& at) { return redirect(element, at, element.id(), composed); });
  }

  /// The smaller tensor whose rows the value's are mixtures of.
  std::optional<Source> upsampled(Value value, int axis) const {
    const auto* map = graph_[value].as<ir::Map>();
    const Expr channel = indices_of(graph_[value].shape)[axis];
    if (map == nullptr || !is_mixture(map->body, channel)) return std::nullopt;
    std::optional<Source> source;
    for (const Expr& load : find_all(map->body, Op::load)) {
      const auto found = channel_axis(graph_, load, channel);
      if (!found || (source && (source->value != load.id() || source->axis != found))) return std::nullopt;
      source = {load.id(), *found};
    }
    const bool is_smaller =
        source && 2 * most_elements(graph_[source->value].shape) <= most_elements(graph_[value].shape);
    return is_smaller && graph_[source->value].dtype == DType::f32 ? source : std::nullopt;
  }

  Value hoist(const Linear& linear, const Source& source) {
    const Value early = shrink_or_build({source.value, source.axis, linear.weights, {}});
    return result(linear, [&](const Index& at) {
      const Expr mixed = redirect(graph_[linear.input].as<ir::Map>()->body, at, source.value, early);
      return linear.bias ? mixed + graph_.at(*linear.bias, {at[linear.axis]}) : mixed;
    });
  }

  // Over a concatenation of channels, the map is the sum of one map for each part.
  std::optional<Value> split(const Linear& linear) {
    const ir::Node& input = graph_[linear.input];
    if (!input.as<ir::Concat>() || input.as<ir::Concat>()->axis != linear.axis) return std::nullopt;
    std::vector<Value> sums;
    std::vector<Value> kept;
    std::vector<Value> kept_weights;
    Expr start = 0;
    for (const Value part : input.operands) {
      const Expr channels = graph_[part].shape[linear.axis];
      const Value weights = slice(graph_, linear.weights, 0, start, channels);
      start = start + channels;
      if (const auto source = upsampled(part, linear.axis)) {
        sums.push_back(hoist({part, linear.axis, weights, {}}, *source));
      } else {
        kept.push_back(part);
        kept_weights.push_back(weights);
      }
    }
    if (sums.empty() || kept.empty()) return std::nullopt;
    const Value rest =
        shrink_or_build({concat(graph_, kept, linear.axis), linear.axis, concat(graph_, kept_weights, 0), linear.bias});
    return result(linear, [&](const Index& at) {
      Expr total = graph_.at(rest, at);
      for (const Value sum : sums) total = total + graph_.at(sum, at);
      return total;
    });
  }

  Rewriter& rewriter_;
  ir::Graph& graph_;
};

}  // namespace

void shrink_products(ir::Graph& graph, const Options& /*options*/) {
  Rewriter::run(graph, [](Rewriter& rewriter, Value value) {
    const auto linear = as_linear(rewriter, value);
    return linear ? Shrinker(rewriter).shrink(*linear) : std::nullopt;
  });
}

}  // namespace stoker::passes
