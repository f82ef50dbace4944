#include "plan/work.h"

#include <gtest/gtest.h>

#include <array>

#include "support/groups.h"

namespace stoker::plan {
namespace {

using ir::Expr;

TEST(Work, AProductFollowsItsSymbols) {
  ir::Group group = test::matmul_group(DType::f16, 1, ir::symbol(0, {1, 99}), 32, 64);
  test::add_output(group, DType::f32, ir::accumulator() + test::add_input(group, DType::f16));
  const Work work = work_of(group, std::array<int64_t, 1>{5});
  EXPECT_EQ(work.flops, 2 * 5 * 32 * 64);
  EXPECT_EQ(work.bytes, 2 * (5 * 64 + 32 * 64 + 5 * 32) + 4 * 5 * 32);
}

TEST(Work, AConvolutionReadsEachPixelAtMostOnce) {
  const auto work_with = [](const ir::WindowAxis& axis) {
    return work_of(test::conv_group(DType::i8, {1, 8, 8, 4}, 16, {axis, axis}), {});
  };
  const Work overlapping = work_with({.size = 3});
  EXPECT_EQ(overlapping.flops, 2 * 6 * 6 * 16 * 9 * 4);
  EXPECT_EQ(overlapping.bytes, 8 * 8 * 4 + 16 * 9 * 4);
  EXPECT_EQ(work_with({.size = 1, .stride = 2}).bytes, 4 * 4 * 4 + 16 * 4);
}

TEST(Work, WhatARowSharesCountsOnce) {
  ir::Group group{.domain = {3, 10}};
  const ir::View x = test::add_tensor(group, DType::f32, group.domain);
  const ir::Index at = ir::indices_of(group.domain);
  const Expr sum = ir::reduce(ir::Op::add, 10, [&](const Expr& k) { return group.at(x, std::array{at[0], k}); });
  test::add_output(group, DType::f32, group.at(x, at) - ir::apply(ir::Op::sqrt, {sum}));
  const Work work = work_of(group, {});
  EXPECT_EQ(work.flops, 30 + 3 + 30);
  EXPECT_EQ(work.bytes, 2 * 30 * 4);
}

TEST(Work, CausalAttentionCountsTheVisibleScores) {
  const auto scores = [](int64_t queries, int64_t keys, const std::optional<Expr>& causal) {
    ir::Group group;
    const auto rows = [&](int64_t count) { return test::add_tensor(group, DType::f16, {1, 2, count, 8}); };
    group.call = ir::FusedAttention{{.causal = causal}, rows(queries), rows(keys), rows(keys), rows(queries)};
    return work_of(group, {}).flops / (2 * 2 * (8 + 8));
  };
  EXPECT_EQ(scores(4, 4, std::nullopt), 16);
  EXPECT_EQ(scores(4, 4, 0), 1 + 2 + 3 + 4);
  EXPECT_EQ(scores(2, 9, 3), 4 + 5);
  EXPECT_EQ(scores(4, 2, 0), 1 + 2 + 2 + 2);
}

}  // namespace
}  // namespace stoker::plan
