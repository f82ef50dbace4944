// A terse way to write the graphs that passes are tested on.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "ir/calls.h"
#include "ir/views.h"
#include "passes/passes.h"

namespace stoker::passes {

class Sketch : public testing::Test {
 protected:
  using Expr = ir::Expr;
  using Value = ir::Value;

  Value input(const ir::Shape& shape) { return graph.input(DType::f32, shape); }

  /// Distinct values between `scale` and twice that.
  Value weights(const Extents& shape, float scale = 1) {
    std::vector<float> elements(element_count(shape));
    for (float& element : elements) element = scale * (1 + static_cast<float>(++serial_ % 9973) / 9973);
    return graph.constant({DType::f32, shape, Bytes::adopt(std::move(elements))});
  }

  /// An elementwise function of operands that broadcast to the first one's shape.
  template <class Function, class... Values>
  Value each(Function function, Value first, Values... rest) {
    return graph.map(DType::f32, graph[first].shape, [&](const ir::Index& index) {
      return function(graph.at(first, index), graph.at(rest, {index.end() - graph[rest].rank(), index.end()})...);
    });
  }
  Value add(Value a, Value b) { return each(std::plus{}, a, b); }
  Value multiply(Value a, Value b) { return each(std::multiplies{}, a, b); }
  Value unary(ir::Op op, Value x) {
    return each([&](const Expr& element) { return apply(op, {element}); }, x);
  }
  Value relu(Value x) {
    return each([](const Expr& element) { return maximum(element, 0); }, x);
  }
  Value scaled(Value x, double factor) {
    return each([&](const Expr& element) { return element * ir::real(factor); }, x);
  }

  /// Over the last axis, which it keeps.
  Value mean(Value x) {
    ir::Shape shape = graph[x].shape;
    const Expr length = std::exchange(shape.back(), 1);
    return graph.map(DType::f32, shape, [&](ir::Index index) {
      const auto term = [&](const Expr& k) {
        index.back() = k;
        return graph.at(x, index);
      };
      return reduce(ir::Op::add, length, term) * (1 / cast(length, DType::f32));
    });
  }

  Value linear(Value x, int64_t columns) {
    return matmul(graph, x, weights({graph[x].shape.back().bounds().high, columns}));
  }

  Value conv(Value x, int64_t filters, int64_t size = 1, int64_t stride = 1) {
    const ir::WindowAxis axis{size, stride, 1, size / 2, size / 2};
    return ir::conv(graph, x, weights({filters, graph[x].shape[1].bounds().high, size, size}), {}, {{axis, axis}});
  }

  std::string after(void (*pass)(ir::Graph&, const Options&), std::vector<Value> outputs) {
    graph.outputs = std::move(outputs);
    pass(graph, options);
    verify(graph);
    return to_string(graph);
  }

  ir::Program compiled(std::vector<Value> outputs) {
    graph.outputs = std::move(outputs);
    return compile(graph, options);
  }

  ir::Graph graph;
  Options options{.target = {90, 132, 227 << 10}, .narrow_type = DType::f16};

 private:
  int serial_ = 0;
};

}  // namespace stoker::passes
