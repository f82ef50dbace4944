#include <cmath>

#include "cuda/compile_check.h"
#include "cuda/harness.h"

namespace stoker::test {
namespace {

/// The values are slot 0.
ir::Group sort_group(DType dtype, const ir::Expr& rows, const ir::Expr& length, const ir::Expr& count,
                     bool descending = true) {
  ir::Group group;
  group.call =
      ir::RowSort{{descending}, add_tensor(group, dtype, {rows, length}), add_tensor(group, DType::i64, {rows, count})};
  return group;
}

class Sort : public KernelTest {
 protected:
  Sort() { request.effort = 0; }

  void check_on(const ir::Group& group, const std::function<double(int64_t)>& element) {
    Trial trial(group);
    trial.fill(0, element);
    check(group, trial);
  }
};

TEST_P(Sort, FewOfMany) {
  request.effort = 5;
  check(sort_group(DType::f32, 2, 8400, 300));
  check(sort_group(DType::f32, 1, 24000, 5, /*descending=*/false));
}

TEST_P(Sort, ShortRows) {
  for (const auto& [length, count] : {std::pair{1, 1}, {8, 2}, {33, 1}, {100, 100}})
    check(sort_group(DType::f32, 5, length, count));
}

TEST_P(Sort, MoreThanOneBlockSorts) {
  check(sort_group(DType::f32, 2, 5000, 5000));
  check(sort_group(DType::u8, 1, 7000, 4097, /*descending=*/false));
}

TEST_P(Sort, EveryElementType) {
  for (const DTypeInfo& type : all_dtypes()) {
    if (type.dtype > DType::bf16 && type.dtype != DType::f8e5m2 && type.dtype != DType::i4) continue;  // alike
    SCOPED_TRACE(type.name);
    // Negative numbers wrap to the top of an unsigned type.
    check_on(sort_group(type.dtype, 1, 700, 40, /*descending=*/type.bytes != 2),
             [](int64_t i) { return std::sin(i) * (i % 25 == 0 ? 1e11 : -90); });
  }
}

TEST_P(Sort, TheEarlierOfEqualsComesFirst) {
  for (const int distinct : {1, 3})
    check_on(sort_group(DType::f32, 2, 3000, 100), [&](int64_t i) { return i % distinct; });
}

TEST_P(Sort, BestElementsThatFallToOneThread) {
  check_on(sort_group(DType::f32, 1, 60000, 20), [](int64_t i) { return std::sin(i) + (i % 1024 == 7 ? 5 : 0); });
}

TEST_P(Sort, NanIsGreatestAndZerosAreEqual) {
  constexpr double kValues[] = {0.0, -NAN, -0.0, INFINITY, 1e-42, NAN, -INFINITY, -1e-42};
  for (const DType dtype : {DType::f16, DType::f32, DType::f64})
    for (const bool descending : {false, true})
      check_on(sort_group(dtype, 1, 400, 290, descending), [&](int64_t i) { return kValues[i % 8]; });
}

TEST_P(Sort, StridedViews) {
  ir::Group group = sort_group(DType::f16, 3, 500, 10);
  auto& call = std::get<ir::RowSort>(group.call);
  call.values = {call.values.slot, 6, {3, 498}, {1, 3}};
  call.positions.strides = {1, 3};
  check(group);
}

TEST_P(Sort, SizesFarFromTheTypical) {
  const ir::Group group =
      sort_group(DType::f32, ir::symbol(0, {0, 4}), ir::symbol(1, {1, 9000}), ir::symbol(2, {0, 9000}));
  const std::vector<int64_t> typical{1, 1000, 10};
  request.typical_symbols = typical;
  const plan::Tactics tactics = device().tactics(group, request);
  for (const std::vector<int64_t>& symbols : {std::vector<int64_t>{2, 1, 1}, {1, 9, 0}, {3, 40, 33}, {1, 9000, 150}})
    EXPECT_TRUE(Trial(group, symbols).check(device(), *tactics.at(0)));
}

STOKER_RUN_ON(Sort, all_machines());

TEST(SortKernel, CompilesForEveryGpu) { expect_to_compile(sort_group(DType::f64, 1, 500, 20), "sort"); }

}  // namespace
}  // namespace stoker::test
