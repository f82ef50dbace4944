// What each Call means, in simpler nodes.
#include <algorithm>
#include <variant>

#include "base/error.h"
#include "ir/calls.h"
#include "ir/views.h"

namespace stoker::ir {
namespace {

Index with(Index index, size_t axis, const Expr& position) {
  index[axis] = position;
  return index;
}

// A choice between two elements of one tensor is a choice of index, which keeps a roll a view.
Expr choose(const Expr& condition, const Expr& a, const Expr& b) {
  if (a.op() != Op::load || b.op() != Op::load || a.id() != b.id()) return select(condition, a, b);
  Index index;
  for (size_t axis = 0; axis < a.args().size(); ++axis)
    index.push_back(b.arg(axis) + select(condition, a.arg(axis) - b.arg(axis), 0));
  return load(a.id(), a.element(), index);
}

class Bodies {
 public:
  Bodies(Graph& graph, const Node& node) : graph_(graph), node_(node), type_(arithmetic_type(node.dtype)) {}

  Value operator()(const MatMul&) {
    const size_t last = node_.shape.size() - 1;
    return result([&](const Index& index) {
      const Expr sum = reduce(Op::add, shape(0)[last], [&](const Expr& k) {
        const Index right = shape(1).size() == 2 ? Index{k, index[last]} : with(index, last - 1, k);
        return operand(0, with(index, last, k)) * operand(1, right);
      });
      return biased(sum, index[last]);
    });
  }

  Value operator()(const Conv& conv) {
    const std::span filter = std::span(shape(1)).subspan(1);
    return result([&](const Index& index) {
      const Expr first_channel = index[1] / (node_.shape[1] / conv.groups) * filter[0];
      const Expr sum = reduce(Op::add, product(filter), [&](const Expr& term) {
        Index weight = unflatten(term, filter);
        Index source{index[0], first_channel + weight[0]};
        Expr inside = truth(true);
        for (const WindowAxis& axis : conv.window) {
          const size_t at = source.size();
          source.push_back(axis.source(index[at], weight[at - 1]));
          inside = both(inside, in_range(source[at], shape(0)[at]));
        }
        weight.insert(weight.begin(), index[1]);
        return select(inside, operand(0, source), constant(0, type_)) * operand(1, weight);
      });
      return biased(sum, index[1]);
    });
  }

  Value operator()(const Attention& attention) {
    const auto for_each_head = [&](size_t position) {
      return graph_.map(node_.dtype, with(shape(position), 1, node_.shape[1]), [&](const Index& index) {
        return operand(position, with(index, 1, index[1] / (node_.shape[1] / shape(position)[1])));
      });
    };
    const Value products = matmul(graph_, node_.operands[0], transpose(graph_, for_each_head(1), {0, 1, 3, 2}));
    const Shape& square = graph_[products].shape;
    const Value scores = graph_.map(type_, square, [&](const Index& index) {
      return attention.score(graph_.at(products, index), node_.operands.size() > 3 ? operand(3, index) : 0, index[2],
                             index[3]);
    });
    const Value weights = softmax(graph_, scores, 3);
    const Value guarded = graph_.map(node_.dtype, square, [&](const Index& index) {
      const Expr weight = graph_.at(weights, index);
      return attention.zero_masked_rows ? select(apply(Op::is_nan, {weight}), 0, weight) : weight;
    });
    return matmul(graph_, guarded, for_each_head(2));
  }

  Value operator()(const Softmax& softmax) {
    const auto fold = [&](Op combiner, const Graph::Body& term) {
      return graph_.map(type_, with(node_.shape, softmax.axis, 1), [&](const Index& row) {
        return reduce(combiner, node_.shape[softmax.axis],
                      [&](const Expr& k) { return term(with(row, softmax.axis, k)); });
      });
    };
    const Value greatest = fold(Op::max, [&](const Index& index) { return operand(0, index); });
    const auto power = [&](const Index& index) {
      return apply(Op::exp, {operand(0, index) - graph_.at(greatest, index)});
    };
    const Value total = fold(Op::add, power);
    return result([&](const Index& index) { return power(index) * (1 / graph_.at(total, index)); });
  }

  Value operator()(const Norm& norm) {
    const std::span row = std::span(node_.shape).subspan(norm.first_axis);
    Shape rows = node_.shape;
    std::fill(rows.begin() + norm.first_axis, rows.end(), 1);
    const auto mean_of = [&](const Graph::Body& term) {
      return graph_.map(type_, rows, [&](Index index) {
        const Expr sum = reduce(Op::add, product(row), [&](const Expr& k) {
          std::ranges::move(unflatten(k, row), index.begin() + norm.first_axis);
          return term(index);
        });
        return sum * (1 / cast(product(row), type_));
      });
    };
    const Value mean = mean_of([&](const Index& index) { return operand(0, index); });
    const auto deviation = [&](const Index& index) {
      return norm.centred ? operand(0, index) - graph_.at(mean, index) : operand(0, index);
    };
    const Value variance = mean_of([&](const Index& index) { return deviation(index) * deviation(index); });
    return result([&](const Index& index) {
      return deviation(index) * (1 / apply(Op::sqrt, {graph_.at(variance, index) + real(norm.epsilon, type_)}));
    });
  }

  Value operator()(const Concat& concat) {
    return result([&](const Index& index) {
      const Expr& position = index[concat.axis];
      Expr start = node_.shape[concat.axis];
      Expr element;
      for (size_t part = node_.operands.size(); part-- > 0;) {
        const Expr end = start;
        start = end - shape(part)[concat.axis];
        const Expr here = operand(part, with(index, concat.axis, position - start));
        element = element.empty() ? here : choose(less(position, end), here, element);
      }
      return element;
    });
  }

  template <class Primitive>
  Value operator()(const Primitive&) {
    fail("'{}' has no body", describe(node_.operation));
  }

 private:
  const Shape& shape(size_t position) const { return graph_[node_.operands[position]].shape; }
  Expr operand(size_t position, const Index& index) const { return graph_.at(node_.operands[position], index); }
  Expr biased(const Expr& sum, const Expr& column) const {
    return node_.operands.size() > 2 ? sum + operand(2, {column}) : sum;
  }
  Value result(const Graph::Body& body) { return graph_.map(node_.dtype, node_.shape, body); }

  Graph& graph_;
  const Node& node_;
  DType type_;
};

}  // namespace

Value body_of(Graph& graph, Value call) {
  graph.set_origins(graph[call].origins);
  return std::visit(Bodies(graph, graph[call]), graph[call].operation);
}

}  // namespace stoker::ir
