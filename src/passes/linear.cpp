#include "passes/linear.h"

#include <algorithm>

#include "ir/calls.h"
#include "ir/views.h"

namespace stoker::passes {

using ir::Value;

std::optional<Linear> as_linear(Rewriter& rewriter, Value value) {
  ir::Graph& graph = rewriter.graph;
  const ir::Node& node = graph[value];
  const auto is_constant = [&](Value operand) { return rewriter.constants.contains(operand); };
  if (!is_product(node) || node.dtype != DType::f32 || is_constant(node.operands[0]) ||
      !std::all_of(node.operands.begin() + 1, node.operands.end(), is_constant))
    return std::nullopt;
  const ir::Shape& weights = graph[node.operands[1]].shape;
  const auto* conv = node.as<ir::Conv>();
  if (conv ? !conv->is_pointwise() : weights.size() != 2) return std::nullopt;
  return Linear{
      node.operands[0], column_axis(node),
      conv ? transpose(graph, reshape(graph, node.operands[1], {weights[0], weights[1]}), {1, 0}) : node.operands[1],
      bias_of(node)};
}

Value build(ir::Graph& graph, const Linear& linear) {
  const int rank = graph[linear.input].rank();
  if (linear.axis == rank - 1 && rank > 1) return matmul(graph, linear.input, linear.weights, linear.bias);
  ir::Shape shape = graph[linear.input].shape;
  const ir::Expr columns = graph[linear.weights].shape[1];
  // As a 1x1 convolution, whatever stands before and after the channels.
  const bool is_image = linear.axis == 1;
  const ir::Shape image = is_image ? shape
                                   : ir::Shape{product(std::span(shape).first(linear.axis)), shape[linear.axis],
                                               product(std::span(shape).subspan(linear.axis + 1))};
  ir::Shape filters(image.size(), 1);
  filters[0] = columns;
  filters[1] = shape[linear.axis];
  shape[linear.axis] = columns;
  const Value weights = reshape(graph, transpose(graph, linear.weights, {1, 0}), filters);
  return reshape(graph,
                 conv(graph, reshape(graph, linear.input, image), weights, linear.bias, {ir::Window(image.size() - 2)}),
                 shape);
}

std::optional<int> channel_axis(const ir::Graph& graph, const ir::Expr& load, const ir::Expr& channel) {
  if (load.op() != ir::Op::load || channel.is(0)) return std::nullopt;
  const auto axis = static_cast<int>(std::ranges::find(load.args(), channel) - load.args().begin());
  const auto uses_channel = [&](const ir::Expr& position) { return position.uses(channel); };
  if (axis == std::ssize(load.args()) || std::ranges::count_if(load.args(), uses_channel) != 1 ||
      graph[load.id()].shape[axis] != channel.extent())
    return std::nullopt;
  return axis;
}

}  // namespace stoker::passes
