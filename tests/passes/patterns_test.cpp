#include <gmock/gmock.h>

#include <numbers>

#include "passes/sketch.h"

namespace stoker::passes {
namespace {

using ir::Op;
using testing::HasSubstr;
using testing::Not;

class Patterns : public Sketch {
 protected:
  Value heads(Value tokens) { return transpose(graph, reshape(graph, tokens, {2, 10, 4, 8}), {0, 2, 1, 3}); }

  Value spelled_attention(int softmax_axis) {
    const Value x = heads(input({2, 10, 32}));
    const Value dots = matmul(graph, scaled(x, 0.5), scaled(transpose(graph, x, {0, 1, 3, 2}), 0.25));
    const Value weights = softmax(graph, add(dots, input({2, 1, 1, 10})), softmax_axis);
    return matmul(graph, each([](const Expr& w) { return select(apply(Op::is_nan, {w}), 0, w); }, weights), x);
  }
};

TEST_F(Patterns, AttentionAbsorbsBothScalesAndTheGuard) {
  EXPECT_EQ(after(recognise_attention, {spelled_attention(3)}),
            "%0: f32[2, 10, 32] = input 0\n"
            "%1: f32[2, 1, 1, 10] = input 1\n"
            "%2: f32[2, 4, 10, 8] = %0[i0, i2, i1 * 8 + i3]\n"
            "%3: f32[2, 4, 10, 10] = %1[i0, 0, 0, i3]\n"
            "%4: f32[2, 4, 10, 8] = attention scale=0.125 zero_masked_rows %2 %2 %2 %3\n"
            "%5: f32[2, 4, 10, 8] = %4[i0, i1, i2, i3]\n"
            "return %5\n");
}

TEST_F(Patterns, ASoftmaxOverQueriesIsNotAttention) {
  EXPECT_THAT(after(recognise_attention, {spelled_attention(2)}), Not(HasSubstr("attention")));
}

TEST_F(Patterns, SpelledNormsAreRecognised) {
  const Value x = input({5, 16});
  const auto normalised = [&](Value deviation) {
    const Value variance = mean(multiply(deviation, deviation));
    return each(std::divides{}, deviation,
                unary(Op::sqrt, each([](const Expr& v) { return v + ir::real(0.25); }, variance)));
  };
  const std::string text = after(recognise_norms, {normalised(each(std::minus{}, x, mean(x))), normalised(x)});
  EXPECT_THAT(text, HasSubstr("= norm first_axis=1 epsilon=0.25 centred %0\n"));
  EXPECT_THAT(text, HasSubstr("= norm first_axis=1 epsilon=0.25 %0\n"));
}

TEST_F(Patterns, OnTheCpuALongSumIsTakenInRuns) {
  options.target = {};
  const Value rows = mean(input({100, 1000}));
  EXPECT_EQ(after(stage_reductions, {mean(input({1, 100'001})), rows}),
            "%0: f32[100, 1000] = input 0\n"
            "%1: f32[1, 100001] = input 1\n"
            "%2: f32[64, 1, 1] = reduce_add(k0 < min(i0 * -1563 + 100001, 1563): %1[0, i0 * 1563 + k0])\n"
            "%3: f32[1, 1] = reduce_add(k0 < 64: %2[k0, 0, 0]) * 9.9999e-06f\n"
            "%4: f32[1, 1] = %3[0, 0]\n"
            "%5: f32[100, 1] = reduce_add(k0 < 1000: %0[i0, k0]) * 0.001f\n"
            "return %4 %5\n");
}

TEST_F(Patterns, GeluIsRecognisedInAnyOrderOfFactors) {
  const Expr x = ir::load(0, DType::f32, {});
  const Expr gate = apply(Op::erf, {x / ir::real(std::numbers::sqrt2)}) + 1;
  EXPECT_EQ(to_string(recognise_gelu(x * gate * ir::real(0.5))), "gelu(%0[])");
  EXPECT_EQ(to_string(recognise_gelu(x * ir::real(0.5) * gate)), "gelu(%0[])");
  EXPECT_THAT(to_string(recognise_gelu(x * gate * ir::real(0.6))), HasSubstr("erf"));
}

TEST_F(Patterns, ABatchNormFoldsIntoWeightsAndBias) {
  const Value y = conv(input({1, 8, 4, 4}), 16, 3);
  const Value scale = weights({16, 1, 1});
  EXPECT_EQ(after(fold_affine, {each([](auto x, auto s, auto t) { return x * s + t; }, y, scale, weights({16, 1, 1}))}),
            "%0: f32[1, 8, 4, 4] = input 0\n"
            "%1: f32[16, 8, 3, 3] = constant\n"
            "%2: f32[16, 1, 1] = constant\n"
            "%3: f32[16, 8, 3, 3] = %1[i0, i1, i2, i3] * %2[i0, 0, 0]\n"
            "%4: f32[16] = constant\n"
            "%5: f32[1, 16, 4, 4] = conv groups=1 (size=3 stride=1 dilation=1 pad=1,1) "
            "(size=3 stride=1 dilation=1 pad=1,1) %0 %3 %4\n"
            "%6: f32[1, 16, 4, 4] = %5[0, i1, i2, i3]\n"
            "return %6\n");
}

TEST_F(Patterns, AProductThatOthersReadIsNotScaled) {
  const Value y = linear(input({4, 8}), 16);
  const std::vector outputs{y, multiply(y, weights({16}))};
  graph.outputs = outputs;
  const std::string before = to_string(graph);
  EXPECT_EQ(after(fold_affine, outputs), before);
}

TEST_F(Patterns, SiblingsWithOneActivationMerge) {
  const Value x = input({4, 8});
  const Value sum = add(linear(relu(linear(x, 16)), 8), linear(relu(linear(x, 24)), 8));
  EXPECT_THAT(after(merge_siblings, {sum}), HasSubstr("f32[4, 40] = matmul"));
}

TEST_F(Patterns, SummedConvolutionsMerge) {
  const Value x = input({1, 8, 6, 6});
  EXPECT_EQ(compiled({add(conv(relu(x), 8, 1), conv(relu(x), 8, 3))}).steps.size(),
            2);  // the layout change, and one product
}

TEST_F(Patterns, LinearLayersMoveAheadOfUpsamplingAndCompose) {
  const Value small = conv(input({1, 8, 4, 4}), 64);
  const Value large = graph.map(DType::f32, {1, 64, 8, 8}, [&](const ir::Index& i) {
    return graph.at(small, {i[0], i[1], i[2] / 2, i[3] / 2});
  });
  const std::string text = after(shrink_products, {conv(large, 32)});
  EXPECT_THAT(text, HasSubstr("f32[8, 32] = matmul"));
  EXPECT_THAT(text, HasSubstr("f32[1, 32, 4, 4] = conv"));
  EXPECT_THAT(text, Not(HasSubstr("f32[1, 64,")));
}

TEST_F(Patterns, OnlyGatheredRowsAreComputed) {
  const Value all = linear(relu(linear(input({100, 8}), 16)), 4);
  const Value rows = graph.input(DType::i64, {5});
  const Value picked = graph.map(DType::f32, {5, 4}, [&](const ir::Index& i) {
    return graph.at(all, {clamp(graph.at(rows, {i[0]}), 0, 99), i[1]});
  });
  const std::string text = after(hoist_gathers, {picked});
  EXPECT_THAT(text, HasSubstr("f32[5, 16] = matmul"));
  EXPECT_THAT(text, Not(HasSubstr("f32[100, 16]")));
}

}  // namespace
}  // namespace stoker::passes
