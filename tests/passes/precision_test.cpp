#include "passes/sketch.h"

namespace stoker::passes {
namespace {

class Narrowing : public Sketch {
 protected:
  void SetUp() override { activation = linear(input({4, 16}), 16); }

  /// How the value is stored when a norm, which reads it as it is, comes next.
  DType storage_of(Value value) {
    after(assign_precision, {norm(graph, value, {1, 0})});
    return graph[value].storage();
  }

  Value activation = 0;
};

TEST_F(Narrowing, ActivationsAreNarrow) {
  EXPECT_EQ(storage_of(add(relu(activation), activation)), DType::f16);
  EXPECT_EQ(graph[activation].multiplies, DType::f16);
}

TEST_F(Narrowing, SquaresAndExponentialsAreWide) {
  EXPECT_EQ(storage_of(multiply(activation, activation)), DType::f32);
  EXPECT_EQ(storage_of(unary(ir::Op::exp, activation)), DType::f32);
}

TEST_F(Narrowing, MaskedScoresAreWide) {
  EXPECT_EQ(storage_of(add(activation, input({16}))), DType::f32);
  EXPECT_EQ(storage_of(add(activation, weights({16}, -1e30F))), DType::f32);
}

TEST_F(Narrowing, WhatDecidesAnOrderIsWide) {
  after(assign_precision, {sort(graph, relu(activation), 2, {})});
  EXPECT_EQ(graph[activation].storage(), DType::f32);
}

TEST_F(Narrowing, WeightsOutOfRangeKeepTheirProductWide) {
  for (const float scale : {1e5F, 1e-7F}) {
    const Value product = matmul(graph, activation, weights({16, 8}, scale));
    EXPECT_EQ(storage_of(product), DType::f32);
    EXPECT_EQ(graph[product].multiplies, std::nullopt);
  }
}

}  // namespace
}  // namespace stoker::passes
