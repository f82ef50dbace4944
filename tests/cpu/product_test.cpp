// oneDNN against the interpreter.
#include "cpu/device.h"
#include "support/groups.h"
#include "support/trial.h"

namespace stoker::test {
namespace {

using ir::Expr;

class OneDnn : public testing::Test {
 protected:
  void SetUp() override {
    if (!STOKER_HAS_ONEDNN) GTEST_SKIP() << "oneDNN was not found when Stoker was built";
  }

  /// Adds an epilogue that tells every position apart, and holds oneDNN against the interpreter at each size.
  void check(ir::Group group, const std::vector<std::vector<int64_t>>& sizes = {{}}) {
    add_output(group, DType::f32, ir::maximum(ir::accumulator() + add_input(group, DType::f32), ir::real(-1)));
    const plan::Tactics tactics = device_->tactics(group, {});
    ASSERT_EQ(tactics.front()->name(), "onednn");
    ASSERT_TRUE(tactics.back()->last_resort());
    for (const auto& symbols : sizes) EXPECT_TRUE(Trial(group, symbols).check(*device_, *tactics.front()));
  }

  std::shared_ptr<plan::Device> device_ = cpu::open_device({});
};

TEST_F(OneDnn, MultipliesEveryOperandType) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) check(matmul_group(dtype, 3, 37, 21, 130));
}

TEST_F(OneDnn, MultipliesVectorsAndNothing) {
  check(matmul_group(DType::f32, 1, 1, 70, 33));
  check(matmul_group(DType::f32, 2, 70, 1, 33));
  check(matmul_group(DType::f32, 1, 5, 7, 1));
  check(matmul_group(DType::f32, 1, 5, 7, 0));
}

TEST_F(OneDnn, TakesAnyView) {
  const std::vector<std::vector<Expr>> layouts{
      {108, 1, 9},  // transposed
      {0, 12, 1},   // one matrix for the whole batch
      {12, 40, 1},  // heads side by side, with a gap
      {5, 2, 1},    // overlapping
      {1, 0, 3},    // one row, and no unit stride in a matrix
  };
  for (const bool constant : {false, true}) {
    for (const auto& a_strides : layouts) {
      for (const auto& b_strides : layouts) {
        ir::Group group{.domain = {3, 9, 9}};
        group.call = ir::Product{{add_slot(group, DType::f32, 400), 3, {3, 9, 12}, a_strides},
                                 {add_slot(group, DType::f32, 400, constant), 1, {3, 9, 12}, b_strides}};
        check(group);
      }
    }
  }
}

TEST_F(OneDnn, Convolves) {
  const ir::WindowAxis same{.size = 3, .before = 1, .after = 1};
  const ir::WindowAxis odd{.size = 2, .stride = 3, .dilation = 2, .before = 3};
  check(conv_group(DType::f32, {2, 9, 11, 3}, 20, {same, odd}));
  check(conv_group(DType::f16, {2, 9, 11, 32}, 16, {{}, {}}));
  check(conv_group(DType::f32, {2, 9, 11, 12}, 18, {same, same}, 3));
  check(conv_group(DType::f32, {1, 9, 11, 24}, 24, {odd, same}, 24));
  check(conv_group(DType::f32, {2, 30, 5}, 7, {odd}));
  check(conv_group(DType::f32, {1, 4, 5, 6, 2}, 3, {same, same, odd}));
}

TEST_F(OneDnn, FollowsSymbolicExtents) {
  const Expr size = ir::symbol(0, {0, 40});
  check(matmul_group(DType::f32, 2, size, 9, size), {{0}, {1}, {40}});
  check(conv_group(DType::f32, {size, 6, 8}, 4, {{.size = 3}}), {{0}, {1}, {7}});
}

TEST_F(OneDnn, PacksEachGroupsWeightsApart) {
  ir::Group group = conv_group(DType::f32, {1, 6, 6, 32}, 32, {{.size = 3}, {.size = 3}});
  add_output(group, DType::f32, ir::accumulator());
  plan::Binaries binaries;
  const auto kernel = device_->tactics(group, {}).front()->load(binaries);
  std::vector<float> x(36 * 32, 1), ones(9 * 32 * 32, 1), twos(ones.size(), 2), y(16 * 32);
  const plan::Memory workspace = device_->allocate(kernel->workspace_bytes());
  for (std::vector<float>* weights : {&ones, &twos, &ones}) {
    kernel->run({std::vector<void*>{x.data(), weights->data(), y.data()}, {}, workspace.get()});
    EXPECT_EQ(y.back(), 9 * 32 * weights->front());
  }
}

}  // namespace
}  // namespace stoker::test
