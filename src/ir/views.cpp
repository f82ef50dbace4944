#include "ir/views.h"

#include <algorithm>

namespace stoker::ir {

Value reshape(Graph& graph, Value x, Shape shape) {
  const Shape& from = graph[x].shape;
  if (product(shape).is(0)) return graph.map(graph[x].dtype, shape, [](const Index&) { return 0; });
  return graph.map(graph[x].dtype, shape, [&](const Index& index) {
    // Each run of axes that holds as many elements on both sides is regrouped by itself, which leaves the simplifier
    // nothing to prove about the others.
    Index source;
    for (size_t first = 0; source.size() < from.size();) {
      const std::span rest = std::span(from).subspan(source.size());
      const auto [taken, given] = [&] {
        for (size_t taken = 1; taken < rest.size(); ++taken)
          for (size_t given = 0; first + given <= shape.size(); ++given)
            if (product(rest.first(taken)) == product(std::span(shape).subspan(first, given)))
              return std::pair(taken, given);
        return std::pair(rest.size(), shape.size() - first);
      }();
      const Expr position = flatten(std::span(index).subspan(first, given), std::span(shape).subspan(first, given));
      std::ranges::move(unflatten(position, rest.first(taken)), std::back_inserter(source));
      first += given;
    }
    return graph.at(x, source);
  });
}

Value transpose(Graph& graph, Value x, const std::vector<int>& order) {
  Shape shape;
  for (const int axis : order) shape.push_back(graph[x].shape[axis]);
  return graph.map(graph[x].dtype, shape, [&](const Index& index) {
    Index source(index.size());
    for (size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = index[axis];
    return graph.at(x, source);
  });
}

Value slice(Graph& graph, Value x, int axis, const Expr& start, const Expr& extent) {
  Shape shape = graph[x].shape;
  shape[axis] = extent;
  return graph.map(graph[x].dtype, shape, [&](Index index) {
    index[axis] = index[axis] + start;
    return graph.at(x, index);
  });
}

}  // namespace stoker::ir
