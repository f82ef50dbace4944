// The interpreter is every other test's oracle, so here it is held against plain loops.
#include <gmock/gmock.h>

#include <cmath>

#include "support/groups.h"
#include "support/trial.h"

namespace stoker::test {
namespace {

using ir::Expr;
using ir::Op;
using testing::ElementsAre;

void expect_elements(const std::vector<double>& got, const std::function<double(int64_t)>& wanted) {
  ASSERT_FALSE(got.empty());
  for (int64_t k = 0; k < std::ssize(got); ++k)
    ASSERT_NEAR(got[k], wanted(k), 2e-6 * (1 + std::abs(wanted(k)))) << "at " << k;
}

double sum_over(int64_t count, const std::function<double(int64_t)>& term) {
  double sum = 0;
  for (int64_t k = 0; k < count; ++k) sum += term(k);
  return sum;
}

TEST(Interpreter, BroadcastsAcrossStripsRowsAndThreads) {
  ir::Group group{.domain = {3, 25, 1201}};
  const ir::Index at = ir::indices_of(group.domain);
  const Expr x = add_input(group, DType::f32);
  const Expr row = group.at(add_tensor(group, DType::f32, {25}), {{at[1]}});
  const Expr column = group.at(add_tensor(group, DType::f32, {1201}), {{at[2]}});
  const int out = add_output(group, DType::f32, x * ir::apply(Op::tanh, {row}) + column + ir::cast(at[0], DType::f32));
  const Trial trial(group);
  const auto a = trial.input(0), b = trial.input(1), c = trial.input(2);
  expect_elements(trial.expected(out),
                  [&](int64_t k) { return a[k] * std::tanh(b[k / 1201 % 25]) + c[k % 1201] + int(k / 1201 / 25); });
}

TEST(Interpreter, TransposesOntoAShortLastAxis) {
  ir::Group group{.domain = {700, 3}};
  const ir::Index at = ir::indices_of(group.domain);
  const int out = add_output(group, DType::f32, group.at(add_tensor(group, DType::f32, {3, 700}), {{at[1], at[0]}}));
  const Trial trial(group);
  const auto x = trial.input(0);
  expect_elements(trial.expected(out), [&](int64_t k) { return x[k % 3 * 700 + k / 3]; });
}

TEST(Interpreter, ReadsAndWritesEveryType) {
  // The narrowest types cannot count to 100.
  const auto largest = [](const DTypeInfo& type) {
    return type.bits < 8 || (is_real(type.dtype) && type.bytes == 1) ? 1 : 100;
  };
  for (const DTypeInfo& from : all_dtypes()) {
    for (const DTypeInfo& to : all_dtypes()) {
      const int least = from.dtype == DType::f8e8m0 || to.dtype == DType::f8e8m0 ? 1 : 0;  // it has no zero
      const auto value = [&](int64_t k) {
        return std::max<int64_t>(k % (std::min(largest(from), largest(to)) + 1), least);
      };
      SCOPED_TRACE(std::string(from.name) + " to " + to.name);
      ir::Group group{.domain = {300}};
      const int out = add_output(group, to.dtype, ir::cast(add_input(group, from.dtype), to.dtype));
      Trial trial(group);
      trial.fill(0, value);
      const bool truth = from.dtype == DType::boolean || to.dtype == DType::boolean;
      expect_elements(trial.expected(out), [&](int64_t k) { return truth ? value(k) != 0 : value(k); });
    }
  }
}

TEST(Interpreter, CastsRoundAndWrapInsideAnExpression) {
  ir::Group group{.domain = {2}};
  const Expr x = add_input(group, DType::f32);
  const int rounded = add_output(group, DType::f32, ir::cast(x, DType::f16));
  const int wrapped = add_output(group, DType::i64, ir::cast(x, DType::i8));
  Trial trial(group);
  trial.fill(0, [](int64_t k) { return k ? 2049.5 : 200.0; });
  EXPECT_THAT(trial.expected(rounded), ElementsAre(200, 2050));
  EXPECT_THAT(trial.expected(wrapped), ElementsAre(-56, 1));
}

TEST(Interpreter, ConfinesLoadsInArmsThatAreNotTaken) {
  ir::Group group{.domain = {600}};
  const Expr far = (ir::index(0, 600) - 300) * (int64_t{1} << 40);
  const int slot = add_slot(group, DType::f32, 1);
  const int out = add_output(group, DType::f32, ir::select(ir::equal(far, 0), ir::load(slot, DType::f32, {far}), 7));
  const Trial trial(group);
  expect_elements(trial.expected(out), [&](int64_t k) { return k == 300 ? trial.input(slot)[0] : 7; });
}

TEST(Interpreter, GathersAndScatters) {
  ir::Group group{.domain = {300}};
  const Expr position = ir::clamp(add_input(group, DType::i32), 0, 299);
  const int source = add_slot(group, DType::f32, 300);
  const int gathered = add_output(group, DType::f32, ir::load(source, DType::f32, {position}));
  const int scattered = add_slot(group, DType::i64, 300);
  group.stores.push_back({scattered, position, ir::index(0, 300)});
  Trial trial(group);
  trial.fill(0, [](int64_t k) { return k * 7 % 300; });
  const auto x = trial.input(source);
  expect_elements(trial.expected(gathered), [&](int64_t k) { return x[k * 7 % 300]; });
  expect_elements(trial.expected(scattered), [](int64_t k) { return k * 43 % 300; });  // 7 * 43 = 301
}

TEST(Interpreter, SharesReducesAlongARow) {
  ir::Group group{.domain = {40, 700}};
  const ir::Index at = ir::indices_of(group.domain);
  const ir::View view = add_tensor(group, DType::f32, group.domain);
  const auto x = [&](const Expr& k) { return group.at(view, {{at[0], k}}); };
  const Expr most = ir::reduce(Op::max, 700, x);
  const auto weight = [&](const Expr& k) { return ir::apply(Op::exp, {x(k) - most}); };
  const int out = add_output(group, DType::f32, weight(at[1]) / ir::reduce(Op::add, 700, weight) * 700);
  const Trial trial(group);
  const auto a = trial.input(0);
  std::vector<double> sums(40);
  for (size_t k = 0; k < a.size(); ++k) sums[k / 700] += std::exp(a[k]);
  expect_elements(trial.expected(out), [&](int64_t k) { return std::exp(a[k]) / sums[k / 700] * 700; });
}

TEST(Interpreter, ReducesRowsAndColumns) {
  ir::Group group{.domain = {300}};
  const Expr at = ir::index(0, 300);
  const ir::View view = add_tensor(group, DType::f32, {300, 300});
  const int rows = add_output(group, DType::f32, ir::reduce(Op::add, 300, [&](const Expr& k) {
                                return group.at(view, {{at, k}});
                              }));
  const int columns = add_output(group, DType::f32, ir::reduce(Op::add, 300, [&](const Expr& k) {
                                   return group.at(view, {{k, at}});
                                 }));
  const Trial trial(group);
  const auto x = trial.input(0);
  expect_elements(trial.expected(rows),
                  [&](int64_t i) { return sum_over(300, [&](int k) { return x[i * 300 + k]; }); });
  expect_elements(trial.expected(columns),
                  [&](int64_t i) { return sum_over(300, [&](int k) { return x[k * 300 + i]; }); });
}

TEST(Interpreter, ReducesOverAnExtentThatDependsOnThePosition) {
  ir::Group group{.domain = {300}};
  const auto counted = [](const Expr& k) { return k + 1; };
  const int out = add_output(group, DType::i64, ir::reduce(Op::add, ir::index(0, 300), counted));
  expect_elements(Trial(group).expected(out), [](int64_t k) { return k * (k + 1) / 2; });
}

TEST(Interpreter, KeepsLongSumsAccurate) {
  constexpr int64_t kTerms = 1 << 20;
  for (const int64_t sums : {1, 16}) {  // along the lanes, and one in each lane
    ir::Group group{.domain = {sums}};
    const int slot = add_slot(group, DType::f32, kTerms + sums);
    const auto term = [&](const Expr& k) { return ir::load(slot, DType::f32, {k + ir::index(0, sums)}); };
    const int out = add_output(group, DType::f32, ir::reduce(Op::add, kTerms, term));
    Trial trial(group);
    trial.fill(slot, [](int64_t) { return 0.1; });
    expect_elements(trial.expected(out), [](int64_t) { return 0.1 * kTerms; });
  }
}

TEST(Interpreter, NanWinsAMaximumAndNothingGivesTheIdentity) {
  const Expr length = ir::symbol(0, {0, 1000});
  ir::Group group;
  const int slot = add_slot(group, DType::f32, length);
  const auto x = [&](const Expr& k) { return ir::load(slot, DType::f32, {k}); };
  const int out = add_output(group, DType::f32, ir::reduce(Op::max, length, x));
  EXPECT_THAT(Trial(group, {0}).expected(out), ElementsAre(-INFINITY));
  for (const int64_t position : {0, 9, 255, 299}) {
    Trial trial(group, {300});
    trial.fill(slot, [&](int64_t k) { return k == position ? NAN : 1; });
    EXPECT_THAT(trial.expected(out), ElementsAre(testing::IsNan()));
  }
}

TEST(Interpreter, FollowsSymbolicExtents) {
  ir::Group group{.domain = {ir::symbol(0, {0, 8}), ir::symbol(1, {1, 512})}};
  const Expr x = add_input(group, DType::f32);
  const int out = add_output(group, DType::f32, x + ir::cast(group.domain[1], DType::f32));
  EXPECT_TRUE(Trial(group, {0, 5}).expected(out).empty());
  for (const int64_t length : {1, 257, 512}) {
    const Trial trial(group, {3, length});
    const auto a = trial.input(0);
    expect_elements(trial.expected(out), [&](int64_t k) { return a[k] + length; });
  }
}

TEST(Interpreter, RunsAPaddedStridedGroupedConvolutionInHalf) {
  ir::Group group = conv_group(DType::f16, {2, 9, 6}, 4, {{.size = 3, .stride = 2, .before = 1, .after = 1}}, 2);
  const int out = add_output(group, DType::f32, ir::accumulator());
  const Trial trial(group);
  const auto x = trial.input(0), w = trial.input(1);
  expect_elements(trial.expected(out), [&](int64_t k) {
    const int64_t g = k / 20, image = k / 10 % 2, pixel = k / 2 % 5, filter = k % 2;
    return sum_over(9, [&](int64_t term) {
      const int64_t source = pixel * 2 + term / 3 - 1;
      if (source < 0 || source >= 9) return 0.0;
      return x[(image * 9 + source) * 6 + g * 3 + term % 3] * w[(g * 2 + filter) * 9 + term];
    });
  });
}

TEST(Interpreter, RunsAttention) {
  constexpr int kQueries = 3, kKeys = 70, kDepth = 40;
  ir::Group group;
  group.call = ir::FusedAttention{{.scale = 0.125},
                                  add_tensor(group, DType::bf16, {1, 1, kQueries, kDepth}),
                                  add_tensor(group, DType::bf16, {1, 1, kKeys, kDepth}),
                                  add_tensor(group, DType::bf16, {1, 1, kKeys, kDepth}),
                                  add_tensor(group, DType::f32, {1, 1, kQueries, kDepth})};
  const Trial trial(group);
  const auto q = trial.input(0), k = trial.input(1), v = trial.input(2);
  expect_elements(trial.expected(3), [&](int64_t at) {
    const auto weight = [&](int key) {
      return std::exp(sum_over(kDepth, [&](int d) { return q[at / kDepth * kDepth + d] * k[key * kDepth + d]; }) / 8);
    };
    return sum_over(kKeys, [&](int key) { return weight(key) * v[key * kDepth + at % kDepth]; }) /
           sum_over(kKeys, weight);
  });
}

TEST(Interpreter, RunsCausalAttentionWithGroupedHeads) {
  constexpr int kQueries = 3, kKeys = 6, kDiagonal = 2;
  ir::Group group;
  group.call = ir::FusedAttention{{.causal = kDiagonal},
                                  add_tensor(group, DType::f32, {1, 6, kQueries, 1}),
                                  add_tensor(group, DType::f32, {1, 2, kKeys, 1}),
                                  add_tensor(group, DType::f32, {1, 2, kKeys, 1}),
                                  add_tensor(group, DType::f32, {1, 6, kQueries, 1})};
  const Trial trial(group);
  const auto q = trial.input(0), k = trial.input(1), v = trial.input(2);
  expect_elements(trial.expected(3), [&](int64_t at) {
    const int64_t first = at / kQueries / 3 * kKeys;
    const int seen = static_cast<int>(at % kQueries) + kDiagonal + 1;
    const auto weight = [&](int key) { return std::exp(q[at] * k[first + key]); };
    return sum_over(seen, [&](int key) { return weight(key) * v[first + key]; }) / sum_over(seen, weight);
  });
}

TEST(RowSort, KeepsTiesInOrderAndCountsNanAsGreatest) {
  const auto sorted = [](bool descending) {
    ir::Group group;
    group.call =
        ir::RowSort{{descending}, add_tensor(group, DType::f16, {1, 6}), add_tensor(group, DType::i64, {1, 5})};
    Trial trial(group);
    trial.fill(0, [](int64_t k) { return std::array<double, 6>{1, NAN, 3, 1, INFINITY, -2}[k]; });
    return trial.expected(1);
  };
  EXPECT_THAT(sorted(true), ElementsAre(1, 4, 2, 0, 3));
  EXPECT_THAT(sorted(false), ElementsAre(5, 0, 3, 2, 4));
}

}  // namespace
}  // namespace stoker::test
