// A product of (a - zero) * scale and weights * scales[column] is a product of a and the weights, in 8 bits, that its
// epilogue scales and shifts.
#include <algorithm>

#include "base/largest_level.h"
#include "ir/levels.h"
#include "passes/dequantised.h"
#include "passes/passes.h"
#include "passes/weight_levels.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Shape;
using ir::Value;

constexpr int64_t kFewestTerms = 16;
// No sum of so many products of bytes overflows 32 bits.
constexpr double kMostTerms = 1 << 16;

// The scale of weights that are all smaller than this could underflow.
constexpr double kNegligible = 1e-30;

class LevelProduct {
 public:
  LevelProduct(Rewriter& rewriter, Value product)
      : rewriter_(rewriter),
        graph_(rewriter.graph),
        node_(graph_[product]),
        weights_column_(node_.as<ir::Conv>() ? 0 : graph_[node_.operands[1]].rank() - 1) {}

  std::optional<Value> rewritten(DequantisedFinder& finder, const Options& options) {
    const auto a = finder.find(rewriter_, node_.operands[0]);
    if (!a || a->scale.indices() != 0 || a->zero.indices() != 0) return std::nullopt;
    const DType type = is_real(graph_[a->levels].dtype) ? DType::f8e4m3 : DType::i8;
    if (is_real(type) && options.target.is_gpu() && !options.target.has_fp8()) return std::nullopt;
    auto b = finder.find(rewriter_, node_.operands[1]);
    const auto is_calibrated = [&](const std::string& origin) { return options.calibrated.contains(origin); };
    if (!b && std::ranges::any_of(node_.origins, is_calibrated) && rewriter_.constants.contains(node_.operands[1]))
      b = quantised_weights(type);
    if (!b || graph_[b->levels].dtype != type || !b->zero.is(0) ||
        (b->scale.indices() & ~(1ULL << weights_column_)) != 0)
      return std::nullopt;
    return result(*a, *b);
  }

 private:
  /// Each column's largest weight becomes the largest level.
  Dequantised quantised_weights(DType type) {
    const Value weights = node_.operands[1];
    const Shape& shape = graph_[weights].shape;
    Shape others = shape;
    others[weights_column_] = 1;
    const Value scales = graph_.map(DType::f32, {shape[weights_column_]}, [&](const Index& column) {
      const Expr largest = reduce(Op::max, product(others), [&](const Expr& term) {
        Index index = unflatten(term, others);
        index[weights_column_] = column[0];
        return apply(Op::abs, {graph_.at(weights, index)});
      });
      return select(less(largest, ir::real(kNegligible)), 1, largest / ir::real(largest_level(type)));
    });
    const Index index = indices_of(shape);
    const Expr scale = graph_.at(scales, {index[weights_column_]});
    return {graph_.add({type, shape, ir::Map{weight_level(graph_, node_, scale, type)}}), 0, scale};
  }

  Value multiply(Value a, Value b, const Shape& shape) {
    return graph_.add({DType::f32, shape, node_.operation, {a, b}});
  }

  /// The sum of the weights that each element's window meets. It varies only by column, and near a padded edge.
  Value weight_sums(Value a, Value b) {
    Shape ones = graph_[a].shape;
    Shape sums = node_.shape;
    if (const auto* conv = node_.as<ir::Conv>()) {
      ones[0] = sums[0] = 1;
      for (size_t axis = 2; const ir::WindowAxis& window : conv->window) {
        if (window.before.is(0) && window.after.is(0)) {
          ones[axis] = (window.size - 1) * window.dilation + 1;
          sums[axis] = 1;
        }
        ++axis;
      }
    } else {
      for (int axis = graph_[b].rank() - 2; axis + 1 < node_.rank(); ++axis) ones[axis] = sums[axis] = 1;
    }
    return multiply(graph_.add({DType::i8, ones, ir::Map{1}}), b, sums);
  }

  Value result(const Dequantised& a, const Dequantised& b) {
    const int column = column_axis(node_);
    const Value scales = graph_.map(DType::f32, {node_.shape[column]}, [&](const Index& index) {
      return substitute(b.scale, Index(graph_[b.levels].rank(), index[0])) * a.scale;
    });
    const auto scale_at = [&](const Index& index) { return graph_.at(scales, {index[column]}); };
    ir::Graph::Body shift_at = [&](const Index& index) { return bias_at(graph_, node_, index[column]); };
    if (!a.zero.is(0)) {
      const Value sums = weight_sums(a.levels, b.levels);
      const Value shifts = graph_.map(DType::f32, graph_[sums].shape, [&](const Index& index) {
        return shift_at(index) - graph_.at(sums, index) * cast(a.zero, DType::f32) * scale_at(index);
      });
      shift_at = [this, shifts](const Index& index) { return graph_.at(shifts, index); };
    }
    const Value sums = multiply(a.levels, b.levels, node_.shape);
    const Value value = graph_.map(node_.dtype, node_.shape, [&](const Index& index) {
      return graph_.at(sums, index) * scale_at(index) + shift_at(index);
    });
    graph_.edit(value).narrowed = node_.narrowed;
    return value;
  }

  Rewriter& rewriter_;
  ir::Graph& graph_;
  const ir::Node& node_;
  int weights_column_;
};

}  // namespace

void multiply_levels(ir::Graph& graph, const Options& options) {
  DequantisedFinder finder;
  Rewriter::run(graph, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& node = graph[value];
    if (!is_product(node) || ir::arithmetic_type(node.dtype) != DType::f32 || is_thin_product(graph, node) ||
        rewriter.constants.contains(value))
      return std::nullopt;
    if (const auto rule = options.pins.compute(node); rule && !rule->from_samples && size_of(rule->type) > 1)
      return std::nullopt;
    const double terms = most_terms(graph, node);
    if (terms < kFewestTerms || terms > kMostTerms) return std::nullopt;
    return LevelProduct(rewriter, value).rewritten(finder, options);
  });
}

}  // namespace stoker::passes
