#include "ir/graph.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "ir/calls.h"
#include "ir/views.h"

namespace stoker::ir {
namespace {

const Expr kBatch = symbol(0, {1, 8});

TEST(Graph, ChainsOfViewsCollapse) {
  Graph graph;
  const Value x = graph.input(DType::f32, {kBatch, 32, 6, 5});
  const Value tokens = transpose(graph, reshape(graph, x, {kBatch, 32, 30}), {0, 2, 1});
  EXPECT_EQ(reshape(graph, transpose(graph, tokens, {0, 2, 1}), {kBatch, 32, 6, 5}), x);
  graph.outputs = {tokens};
  EXPECT_EQ(to_string(graph),
            "%0: f32[s0, 32, 6, 5] = input 0\n"
            "%1: f32[s0, 30, 32] = %0[i0, i2, i1 / 5, i1 % 5]\n"
            "return %1\n");
}

TEST(Graph, ArithmeticOnShapesIsFollowed) {
  Graph graph;
  const Value shape =
      concat(graph, {graph.literal(DType::i64, {2}, {kBatch, 12}), graph.literal(DType::i64, {1}, {64})}, 0);
  const Value count = graph.map(DType::i64, {}, [&](const Index&) {
    return reduce(Op::mul, 3, [&](const Expr& k) { return graph.at(shape, {k}); });
  });
  EXPECT_EQ(graph.elements(shape), (std::vector<Expr>{kBatch, 12, 64}));
  EXPECT_EQ(graph.elements(count), std::vector<Expr>{kBatch * 768});
  EXPECT_FALSE(graph.elements(graph.input(DType::i64, {2})));
}

TEST(Graph, UnprovedConditionsBecomeGuards) {
  Graph graph;
  const Value a = graph.input(DType::f32, {2, kBatch});
  matmul(graph, a, graph.input(DType::f32, {4, 3}));
  ASSERT_EQ(graph.guards.size(), 1);
  EXPECT_EQ(to_string(graph.guards[0].condition), "s0 == 4");
  EXPECT_THROW(matmul(graph, a, graph.input(DType::f32, {9, 3})), Error);
}

TEST(Graph, TheVerifierFindsMalformedNodes) {
  Graph graph;
  const Value x = graph.input(DType::f32, {4, 4});
  graph.outputs = {softmax(graph, x, 1)};
  EXPECT_NO_THROW(verify(graph));
  graph.edit(graph.outputs[0]).operation = Map{load(x, DType::f32, {0})};
  EXPECT_THROW(verify(graph), Error);
}

}  // namespace
}  // namespace stoker::ir
