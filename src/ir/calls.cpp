#include "ir/calls.h"

#include "base/error.h"

namespace stoker::ir {
namespace {

std::vector<Value> with_optional(std::vector<Value> operands, std::optional<Value> last) {
  if (last) operands.push_back(*last);
  return operands;
}

void require_equal(Graph& graph, const Expr& a, const Expr& b, std::string_view what) {
  if (a != b)
    graph.require(equal(a, b), fmt::format("{} must be equal, but are {} and {}", what, to_string(a), to_string(b)));
}

}  // namespace

Value matmul(Graph& graph, Value a, Value b, std::optional<Value> bias) {
  const Shape& right = graph[b].shape;
  Shape shape = graph[a].shape;
  STOKER_CHECK(shape.size() >= 2 && (right.size() == 2 || right.size() == shape.size()),
               "matrices of shapes {} and {} cannot be multiplied", to_string(shape), to_string(right));
  require_equal(graph, shape.back(), right[right.size() - 2], "the inner extents of a matrix product");
  shape.back() = right.back();
  return graph.add({graph[a].dtype, shape, MatMul{}, with_optional({a, b}, bias)});
}

Value conv(Graph& graph, Value x, Value weights, std::optional<Value> bias, Conv geometry) {
  const Shape& image = graph[x].shape;
  const Shape& filters = graph[weights].shape;
  STOKER_CHECK(image.size() == geometry.window.size() + 2 && filters.size() == image.size(),
               "an input of shape {} cannot be convolved with weights of shape {}", to_string(image),
               to_string(filters));
  require_equal(graph, image[1], filters[1] * geometry.groups, "the channels of a convolution's input and weights");
  Shape shape{image[0], filters[0]};
  for (const WindowAxis& axis : geometry.window) shape.push_back(axis.output_extent(image[shape.size()]));
  return graph.add({graph[x].dtype, shape, std::move(geometry), with_optional({x, weights}, bias)});
}

Value attention(Graph& graph, Value q, Value k, Value v, std::optional<Value> mask, Attention options) {
  Shape shape = graph[q].shape;
  require_equal(graph, shape[3], graph[k].shape[3], "the head sizes of queries and keys");
  require_equal(graph, graph[k].shape[2], graph[v].shape[2], "the numbers of keys and values");
  shape[3] = graph[v].shape[3];
  return graph.add({graph[q].dtype, shape, options, with_optional({q, k, v}, mask)});
}

Value softmax(Graph& graph, Value x, int axis) {
  return graph.add({graph[x].dtype, graph[x].shape, Softmax{axis}, {x}});
}

Value norm(Graph& graph, Value x, Norm options) { return graph.add({graph[x].dtype, graph[x].shape, options, {x}}); }

Value concat(Graph& graph, const std::vector<Value>& parts, int axis) {
  // The body is as deep as there are parts, and a kernel takes only so many addresses.
  constexpr ptrdiff_t kMostParts = 128;
  if (parts.size() > kMostParts) {
    std::vector<Value> stretches;
    for (auto first = parts.begin(), last = first; first != parts.end(); first = last) {
      last += std::min(kMostParts, parts.end() - first);
      stretches.push_back(concat(graph, {first, last}, axis));
    }
    return concat(graph, stretches, axis);
  }
  Node node{graph[parts.at(0)].dtype, graph[parts[0]].shape, Concat{axis}};
  node.shape[axis] = 0;
  for (const Value part : parts) {
    const Shape& shape = graph[part].shape;
    if (shape[axis].is(0)) continue;
    STOKER_CHECK(shape.size() == node.shape.size(), "tensors of shapes {} and {} cannot be joined",
                 to_string(graph[parts[0]].shape), to_string(shape));
    for (int other = 0; other < node.rank(); ++other)
      if (other != axis) require_equal(graph, node.shape[other], shape[other], "the other extents of joined tensors");
    node.shape[axis] = node.shape[axis] + shape[axis];
    node.operands.push_back(part);
  }
  if (node.operands.size() < 2) return node.operands.empty() ? parts[0] : node.operands[0];
  return graph.add(std::move(node));
}

Value sort(Graph& graph, Value x, const Expr& count, Sort options) {
  Shape shape = graph[x].shape;
  graph.require(less_equal(count, shape.back()),
                fmt::format("{} elements cannot be taken from {}", to_string(count), to_string(shape.back())));
  shape.back() = count;
  return graph.add({DType::i64, shape, options, {x}});
}

Value suppress(Graph& graph, Value scores, Value sides, Value limits, const Expr& count) {
  const Shape& shape = graph[scores].shape;
  return graph.add({DType::i64, {shape[0], shape[1], count}, Suppress{}, {scores, sides, limits}});
}

Value scatter(Graph& graph, Value data, Value positions, Value updates) {
  return graph.add({graph[data].dtype, graph[data].shape, Scatter{}, {data, positions, updates}});
}

}  // namespace stoker::ir
