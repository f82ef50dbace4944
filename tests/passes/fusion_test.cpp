#include <gmock/gmock.h>

#include "passes/sketch.h"

namespace stoker::passes {
namespace {

using ir::Op;
using testing::HasSubstr;

using Fusion = Sketch;

TEST_F(Fusion, BiasResidualAndActivationAreAnEpilogue) {
  const Value x = linear(input({32, 16}), 16);
  const ir::Program program = compiled({relu(add(add(linear(x, 16), weights({16})), x))});
  ASSERT_EQ(program.steps.size(), 3);
  EXPECT_EQ(to_string(program.steps[2]),
            "group [1, 32, 16] %0:f16[512] %1:const f16[256] %2:const f32[16] %3:f32[512]\n"
            "  product\n"
            "    a %0[1, 32, 16] at 0 strides [512, 16, 1]\n"
            "    b %1[1, 16, 16] at 0 strides [256, 16, 1]\n"
            "  %3[i1 * 16 + i2] = max(sum + %2[i2] + %0[i1 * 16 + i2], 0f)\n");
}

TEST_F(Fusion, TokensAndFeatureMapsShareOneLayout) {
  const Expr batch = ir::symbol(0, {1, 8});
  const Value features = conv(input({batch, 8, 6, 5}), 16, 3);
  const Value tokens = linear(transpose(graph, reshape(graph, features, {batch, 16, 30}), {0, 2, 1}), 32);
  const Value again = reshape(graph, transpose(graph, tokens, {0, 2, 1}), {batch, 32, 6, 5});
  EXPECT_EQ(compiled({conv(unary(Op::gelu, again), 8, 3)}).steps.size(), 4);  // the input's layout, and three products
}

TEST_F(Fusion, ANormIsOneGroupWithWhatSurroundsIt) {
  const Value sum = add(input({7, 96}), input({7, 96}));
  const ir::Program program = compiled({relu(multiply(norm(graph, sum, {1, 1e-5}), weights({96})))});
  ASSERT_EQ(program.steps.size(), 1);
  EXPECT_EQ(to_string(program.steps[0].domain), "[7, 96]");
}

TEST_F(Fusion, PartsAreWrittenIntoTheirConcatenation) {
  const Value whole = relu(conv(input({1, 8, 4, 4}), 32));
  const Value first = slice(graph, whole, 1, 0, 16);
  const Value second = slice(graph, whole, 1, 16, 16);
  const ir::Program program = compiled({conv(concat(graph, {first, second, relu(conv(second, 16, 3))}, 1), 8)});
  ASSERT_EQ(program.steps.size(), 4);
  EXPECT_THAT(to_string(program.steps[2]), HasSubstr("a %0[1, 4, 4, 16] at 16 strides [768, 192, 48, 1]"));
  EXPECT_THAT(to_string(program.steps[2]), HasSubstr("%0[i1 * 48 + i2 + 32] = max(sum, 0f)"));
}

TEST_F(Fusion, AStemReadsOverlappingRowsOfARepackedImage) {
  const ir::Program program = compiled({conv(input({1, 3, 32, 32}), 64, 7, 2)});
  ASSERT_EQ(program.steps.size(), 2);
  EXPECT_THAT(to_string(program.steps[1]), HasSubstr("a %0[1, 19, 16, 64] at 0 strides [5776, 304, 16, 1]"));
}

TEST_F(Fusion, WhatFollowsFromWeightsRunsAtLoad) {
  const ir::Program program = compiled({add(input({100}), unary(Op::exp, weights({100})))});
  ASSERT_EQ(program.setup.size(), 1);
  EXPECT_EQ(to_string(program.steps.at(0).stores.at(0).value), "%0[i0] + %1[i0]");
}

TEST_F(Fusion, CompilingTwiceGivesTheSameProgram) {
  const Value y = softmax(graph, linear(norm(graph, linear(input({ir::symbol(0, {1, 9}), 24}), 40), {1, 1e-5}), 16), 1);
  EXPECT_EQ(to_string(compiled({y})), to_string(compiled({y})));
}

}  // namespace
}  // namespace stoker::passes
