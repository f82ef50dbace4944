#include <array>
#include <cmath>
#include <limits>

#include "cuda/harness.h"
#include "ir/levels.h"

namespace stoker {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Shape;

class Generated : public test::KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    request.effort = 5;
  }
};

ir::Group layer_norm(const Expr& rows, const Expr& length) {
  ir::Group group{.domain = {rows, length}};
  const ir::View x = test::add_tensor(group, DType::f16, group.domain);
  const ir::View gain = test::add_tensor(group, DType::f32, {length}, true);
  const Index at = indices_of(group.domain);
  const auto element = [&](const Expr& column) { return group.at(x, std::array{at[0], column}); };
  const auto mean_of = [&](const auto& term) { return reduce(Op::add, length, term) / cast(length, DType::f32); };
  const Expr mean = mean_of(element);
  const Expr variance = mean_of([&](const Expr& k) { return (element(k) - mean) * (element(k) - mean); });
  test::add_output(group, DType::f16,
                   (element(at[1]) - mean) / apply(Op::sqrt, {variance + 1}) * group.at(gain, std::array{at[1]}));
  return group;
}

TEST_P(Generated, PointwiseWithSeveralTypesAndStores) {
  for (const int64_t count : {1, 7, 1000}) {
    ir::Group group{.domain = {3, count}};
    const Expr x = test::add_input(group, DType::f16);
    const Expr n = test::add_input(group, DType::i64);
    test::add_output(group, DType::f32,
                     select(test::add_input(group, DType::boolean), apply(Op::gelu, {x}), cast(n, DType::f32)));
    test::add_output(group, DType::i8, cast((n - 50) % 7 * 40, DType::i8));
    check(group);
  }
}

TEST_P(Generated, LevelsRoundToEvenAndSaturate) {
  constexpr std::array kSpecials{0.5,     1.5,   -2.5,  127.5,    -128.5,
                                 255.5,   464.0, -1e30, HUGE_VAL, std::numeric_limits<double>::quiet_NaN(),
                                 0x1p-10, 17.0};
  request.effort = 0;
  for (const int64_t count : {27, 512}) {
    ir::Group group{.domain = {count}};
    const Expr x = test::add_input(group, DType::f32);
    for (const DType dtype : {DType::i8, DType::u8, DType::f8e4m3}) {
      test::add_output(group, dtype, quantised(x, dtype));
      test::add_output(group, DType::f32, cast(quantised(x, dtype, 5), DType::f32));
    }
    test::Trial trial(group);
    trial.fill(
        0, [&](int64_t k) { return k < std::ssize(kSpecials) ? kSpecials[k] : 1.25 * static_cast<double>(k - 250); });
    check(group, trial);
  }
}

TEST_P(Generated, RoughActivationsAreAsExactAsHalves) {
  ir::Group group{.domain = {512}};
  const Expr x = test::add_input(group, DType::f32) * 4;
  test::add_output(group, DType::f16, apply(Op::gelu, {x}));
  test::add_output(group, DType::f16, x * apply(Op::sigmoid, {x}));
  check(group);
}

TEST_P(Generated, TranspositionOfAConcatenation) {
  ir::Group group{.domain = {24, 37}};
  const ir::View left = test::add_tensor(group, DType::f16, {37, 8});
  const ir::View right = test::add_tensor(group, DType::bf16, {37, 16});
  const Index at = indices_of(group.domain);
  test::add_output(
      group, DType::f32,
      select(less(at[0], 8), group.at(left, std::array{at[1], at[0]}), group.at(right, std::array{at[1], at[0] - 8})));
  check(group);
}

TEST_P(Generated, IndicesFromDataAreReadOnlyWhereTheyExist) {
  ir::Group group{.domain = {9, 16}};
  const ir::View table = test::add_tensor(group, DType::f32, {50, 16}, true);
  const ir::View rows = test::add_tensor(group, DType::i64, {4});
  const Index at = indices_of(group.domain);
  const Expr row = group.at(rows, std::array{at[0] - 5});
  test::add_output(group, DType::f32,
                   select(less(4, at[0]), select(less(row, 50), group.at(table, std::array{row, at[1]}), -1), 0));
  check(group);
}

TEST_P(Generated, ALongChainOfSelectsOverAPaddedTensor) {
  ir::Group group{.domain = {40}};
  const ir::View x = test::add_tensor(group, DType::f32, {30});
  const Expr at = indices_of(group.domain)[0];
  const Expr choice = test::add_input(group, DType::i64);
  Expr value = select(in_range(at - 5, 30), group.at(x, std::array{at - 5}), 0);
  for (int link = 0; link < 60; ++link) value = select(less(choice, link), value + 1, -value);
  test::add_output(group, DType::f32, value);
  check(group);
}

TEST_P(Generated, RowsOfAnyLength) {
  for (const int64_t length : {5, 32, 197, 768, 40000}) check(layer_norm(length > 1000 ? 2 : 13, length));
}

TEST_P(Generated, RowsOfASymbolicLength) {
  const ir::Group group = layer_norm(ir::symbol(0, {1, 8}), ir::symbol(1, {1, 512}));
  check(group, {3, 301});
  check(group, {1, 1});
}

TEST_P(Generated, LongReductionsAlongAndAcrossMemory) {
  for (const bool across : {false, true}) {
    ir::Group group{.domain = {3, 40}};
    const ir::View x = test::add_tensor(group, DType::f16, across ? Shape{3, 333, 40} : Shape{3, 40, 333});
    const Index at = indices_of(group.domain);
    const auto term = [&](const Expr& k) {
      return group.at(x, across ? Index{at[0], k, at[1]} : Index{at[0], at[1], k});
    };
    const Expr greatest = reduce(Op::max, 333, term);
    test::add_output(group, DType::f32, reduce(Op::add, 333, term));
    test::add_output(group, DType::i64,
                     reduce(Op::min, 333, [&](const Expr& k) { return select(equal(term(k), greatest), k, 333); }));
    check(group);
  }
}

TEST_P(Generated, PaddedStencilInTiles) {
  const int64_t height = GetParam().emulated ? 80 : 160;
  ir::Group group{.domain = {height, 28, 128}};
  const ir::View x = test::add_tensor(group, DType::f16, group.domain);
  const ir::View filter = test::add_tensor(group, DType::f32, {9, 128}, true);
  const Index at = indices_of(group.domain);
  test::add_output(group, DType::f16, reduce(Op::add, 9, [&](const Expr& tap) {
                     const Index source{at[0] + tap / 3 - 1, at[1] + tap % 3 - 1, at[2]};
                     return select(both(in_range(source[0], height), in_range(source[1], 28)), group.at(x, source), 0) *
                            group.at(filter, std::array{tap, at[2]});
                   }));
  check(group);
}

STOKER_RUN_ON(Generated, (std::vector<test::Machine>{{true, "sm_90"}, {false, ""}, {false, "sm_75"}}));

}  // namespace
}  // namespace stoker
