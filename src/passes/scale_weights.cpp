#include <algorithm>

#include "ir/calls.h"
#include "ir/views.h"
#include "passes/linear.h"
#include "passes/passes.h"
#include "passes/range.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Value;

// Each image becomes a product of its own, whose last tile of rows is partly empty.
constexpr double kFewestPixels = 128;

std::optional<Value> move_gate(Rewriter& rewriter, Value value) {
  ir::Graph& graph = rewriter.graph;
  const auto linear = graph[value].as<ir::Conv>() ? as_linear(rewriter, value) : std::nullopt;
  const auto* gated = linear ? graph[linear->input].as<ir::Map>() : nullptr;
  if (gated == nullptr || gated->body.op() != ir::Op::mul || rewriter.users(linear->input).size() != 1)
    return std::nullopt;
  const ir::Shape& image = graph[linear->input].shape;
  const ir::Shape& result = graph[value].shape;
  const std::span pixels = std::span(image).subspan(2);
  const auto is_gate = [](const Expr& factor) { return factor.op() == ir::Op::load && factor.indices() < 0b100; };
  const bool gate_first = is_gate(gated->body.arg(0));
  const Expr& gate = gated->body.arg(gate_first ? 0 : 1);
  const Expr& activation = gated->body.arg(gate_first ? 1 : 0);
  const auto* source = is_gate(gate) ? graph[gate.id()].as<ir::Map>() : nullptr;
  // A gate of any size could take the weights out of a narrow type's range.
  if (source == nullptr || !(range_of(source->body, [](Value) { return Range{}; }).magnitude() <= 1) ||
      activation.op() != ir::Op::load ||
      most_elements(pixels) < std::max(kFewestPixels, most_elements(std::span(result).subspan(1, 1))))
    return std::nullopt;

  const Value rows = graph.map(DType::f32, {image[0], product(pixels), image[1]}, [&](const Index& index) {
    Index position = unflatten(index[1], pixels);
    position.insert(position.begin(), {index[0], index[2]});
    return substitute(activation, position);
  });
  const Value weights = graph.map(DType::f32, {image[0], result[1], image[1]}, [&](const Index& index) {
    return graph.at(linear->weights, {index[2], index[1]}) * substitute(gate, Index{index[0], index[2]});
  });
  const Value product = matmul(graph, rows, transpose(graph, weights, {0, 2, 1}), linear->bias);
  return reshape(graph, transpose(graph, product, {0, 2, 1}), result);
}

}  // namespace

void scale_weights(ir::Graph& graph, const Options& /*options*/) { Rewriter::run(graph, move_gate); }

}  // namespace stoker::passes
