#include <algorithm>

#include "ir/calls.h"
#include "passes/linear.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Value;

constexpr int kLongestChain = 32;

/// Computes only the rows that one Map picks out of the values before it.
class RowPicker {
 public:
  RowPicker(Rewriter& rewriter, const ir::Shape& shape)
      : rewriter_(rewriter), graph_(rewriter.graph), rows_(shape.begin(), shape.end() - 1) {}

  /// `expr` is over the rows and then `column`.
  Expr pick(const Expr& expr, const Expr& column, int depth = 0) {
    return rewrite_loads(expr, [&](const Expr& load) {
      const ir::Node& node = graph_[load.id()];
      const bool is_rows = depth < kLongestChain && channel_axis(graph_, load, column) == node.rank() - 1 &&
                           4 * most_elements(rows_) <= most_elements(std::span(node.shape).first(node.rank() - 1));
      if (!is_rows || rewriter_.users(load.id()).size() != 1 || rewriter_.constants.contains(load.id())) return load;
      if (const auto* map = node.as<ir::Map>(); map && !map->body.has(Op::reduce)) {
        const int before = products;
        const Expr inlined = pick(rewriter_.look_into(load), column, depth + 1);
        if (products == before) return load;
        graph_.set_origins(node.origins);
        return inlined;
      }
      const auto linear = node.as<ir::MatMul>() ? as_linear(rewriter_, load.id()) : std::nullopt;
      return linear ? pick_product(*linear, load, depth) : load;
    });
  }

  int products = 0;

 private:
  Expr pick_product(const Linear& linear, const Expr& load, int depth) {
    ++products;
    ir::Shape shape = rows_;
    shape.push_back(graph_[linear.input].shape.back());
    const Value input = graph_.map(DType::f32, shape, [&](const Index& index) {
      Index source = index_of(load);
      // The load may have stood under a select, which no longer keeps it in range.
      for (size_t axis = 0; axis < source.size(); ++axis)
        source[axis] = clamp(source[axis], 0, graph_[linear.input].shape[axis] - 1);
      source.back() = index.back();
      return pick(graph_.at(linear.input, source), index.back(), depth + 1);
    });
    graph_.set_origins(graph_[load.id()].origins);
    Index index = indices_of(rows_);
    index.push_back(load.args().back());
    return graph_.at(matmul(graph_, input, linear.weights, linear.bias), index);
  }

  Rewriter& rewriter_;
  ir::Graph& graph_;
  ir::Shape rows_;
};

}  // namespace

void hoist_gathers(ir::Graph& graph, const Options& /*options*/) {
  Rewriter::run(graph, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& node = graph[value];
    const auto* map = node.as<ir::Map>();
    if (map == nullptr || map->body.op() != Op::load || node.rank() < 2) return std::nullopt;
    RowPicker picker(rewriter, node.shape);
    const Expr element = picker.pick(map->body, indices_of(node.shape).back());
    if (picker.products == 0) return std::nullopt;
    return graph.map(node.dtype, node.shape, [&](const Index&) { return element; });
  });
}

}  // namespace stoker::passes
