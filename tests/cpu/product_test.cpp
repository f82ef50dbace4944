// The tiled kernels against the interpreter.
#include <algorithm>
#include <cmath>

#include "base/threads.h"
#include "cpu/each_isa.h"
#include "cpu/products/packed_weights.h"

namespace stoker::test {
namespace {

using ir::Expr;

const ir::WindowAxis same{.size = 3, .before = 1, .after = 1};

/// With an epilogue that tells every position apart.
ir::Group finished(ir::Group group) {
  add_output(group, DType::f32, ir::maximum(ir::accumulator() + add_input(group, DType::f32), ir::real(-1)));
  return group;
}

class TiledProduct : public EachIsa {
 protected:
  /// With b's packed copy kept, and with b packed as it is used.
  static void check(ir::Group group, const std::vector<std::vector<int64_t>>& sizes = {{}}) {
    group = finished(group);
    for (const bool constant : {true, false}) {
      group.slots[1].constant = constant;
      expect_right(group, "tiled", sizes);
    }
  }
};
STOKER_FOR_EACH_ISA(TiledProduct);

TEST_P(TiledProduct, MultipliesMatrices) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) check(matmul_group(dtype, 3, 13, 21, 30));
  check(matmul_group(DType::f32, 1, 7, 70, 800));   // two blocks of terms
  check(matmul_group(DType::f32, 1, 230, 130, 3));  // several tasks each way
  check(matmul_group(DType::f32, 2, 70, 1, 33));
  check(matmul_group(DType::f32, 1, 5, 7, 1));
  check(matmul_group(DType::f32, 1, 5, 7, 0));
}

TEST_P(TiledProduct, TakesEachNumberOfRowsAndVectors) {
  ir::Group group = finished(matmul_group(DType::f32, 1, ir::symbol(0, {0, 9}), ir::symbol(1, {0, 70}), 5));
  std::vector<std::vector<int64_t>> sizes;
  for (int64_t rows = 0; rows <= 8; ++rows)
    for (const int64_t columns : {0, 3, 7, 15, 31, 47, 63}) sizes.push_back({rows, columns});
  expect_right(group, "tiled", sizes);
  check(matmul_group(DType::f32, 1, ir::symbol(0, {1, 2}), 112, 5), {{1}, {2}});
}

TEST_P(TiledProduct, TakesAnyView) {
  const std::vector<std::vector<Expr>> layouts{
      {108, 1, 9},  // transposed
      {0, 12, 1},   // one matrix for the whole batch
      {12, 40, 1},  // heads side by side, with a gap
      {5, 2, 1},    // overlapping
      {1, 0, 3},    // one row, and no unit stride in a matrix
  };
  for (size_t k = 0; k < layouts.size(); ++k) {
    ir::Group group{.domain = {3, 9, 9}};
    group.call = ir::Product{{add_slot(group, DType::f32, 400), 3, {3, 9, 12}, layouts[k]},
                             {add_slot(group, DType::f32, 400), 1, {3, 9, 12}, layouts[(k + 1) % layouts.size()]}};
    check(group);
  }
}

TEST_P(TiledProduct, Convolves) {
  const ir::WindowAxis odd{.size = 2, .stride = 3, .dilation = 2, .before = 3};
  const ir::WindowAxis cropped{.size = 2, .before = -1, .after = -2};
  const ir::WindowAxis overhanging{.size = 9, .before = 10, .after = 4};
  check(conv_group(DType::f32, {2, 5, 7, 3}, 20, {same, odd}));
  check(conv_group(DType::f32, {2, 7, 5, 3}, 4, {cropped, overhanging}));  // a line of taps is one segment
  check(conv_group(DType::f16, {2, 3, 4, 32}, 16, {{}, {}}));
  check(conv_group(DType::f32, {2, 4, 5, 12}, 18, {same, same}, 3));
  check(conv_group(DType::f32, {1, 2, 2, 100}, 5, {same, same}));  // two blocks of taps
  check(conv_group(DType::f32, {1, 4, 5, 6, 2}, 3, {same, same, odd}));
  check(conv_group(DType::f32, {ir::symbol(0, {0, 7}), 6, 8}, 4, {{.size = 3}}), {{0}, {1}, {7}});
}

TEST_P(TiledProduct, ConvolvesDepthwise) {
  for (const int64_t channels : {2, 24, 119})
    check(conv_group(DType::f32, {2, 5, 4, channels}, channels,
                     {{.size = 5, .stride = 2, .before = 2, .after = 2}, same}, channels));
  check(conv_group(DType::f32, {1, 803, 8}, 8, {{.size = 800}}, 8));
}

TEST_P(TiledProduct, ConvolvesByWinograd) {
  const auto check = [](const ir::Group& group, const std::vector<std::vector<int64_t>>& sizes = {{}}) {
    expect_right(finished(group), "winograd", sizes);
  };
  check(conv_group(DType::f32, {2, 9, 19, 32}, 17, {same, {.size = 3, .before = 2}}));  // two tasks that split a line
  check(conv_group(DType::f16, {3, 5, 5, 32}, 70, {same, same}));
  check(conv_group(DType::f32, {1, ir::symbol(0, {1, 15}), 13, 32}, 16, {same, same}), {{1}, {10}});
}

TEST(Winograd, KeepsAnOutlierToThePixelsThatSeeIt) {
  ir::Group group = conv_group(DType::f32, {1, 12, 16, 32}, 16, {same, same});
  const int out = add_output(group, DType::f32, ir::accumulator());
  const auto device = cpu::open_device();
  const plan::Tactics tactics = device->tactics(group, {});
  ASSERT_EQ(tactics.front()->name(), "winograd");
  for (const double outlier : {1e7, -1e30, double{INFINITY}, double{NAN}}) {
    Trial trial(group);
    trial.fill(0, [&](int64_t k) { return k == (5 * 16 + 5) * 32 ? outlier : 1; });
    trial.fill(1, [](int64_t) { return 1; });
    const std::vector<double> sums = values_of(trial.run(*device, *tactics.front())[out], DType::f32);
    const auto is_touched = [](double sum) { return sum != 4 * 32 && sum != 6 * 32 && sum != 9 * 32; };
    EXPECT_EQ(std::ranges::count_if(sums, is_touched), 9 * 16) << outlier;
  }
}

TEST(TiledProducts, GiveTheSameBitsOnAnyNumberOfThreads) {
  for (const ir::Group& group : {finished(matmul_group(DType::f32, 1, 100, 90, 40)),
                                 finished(conv_group(DType::f32, {1, 13, 25, 32}, 16, {same, same}))}) {
    const auto device = cpu::open_device();
    const plan::Tactics tactics = device->tactics(group, {});
    const Trial trial(group);
    const SlotData shared = trial.run(*device, *tactics.front());
    const os::ThreadLimit alone(1);
    EXPECT_TRUE(trial.run(*device, *tactics.front()) == shared);
  }
}

TEST(TiledProducts, PackEachGroupsWeightsApart) {
  ir::Group group = conv_group(DType::f32, {1, 6, 6, 32}, 32, {{.size = 3}, {.size = 3}});
  add_output(group, DType::f32, ir::accumulator());
  plan::Binaries binaries;
  const auto kernel = cpu::open_device()->tactics(group, {}).front()->load(binaries);
  std::vector<float> x(36 * 32, 1), ones(9 * 32 * 32, 1), twos(ones.size(), 2), y(16 * 32);
  for (std::vector<float>* weights : {&ones, &twos, &ones}) {
    kernel->run({std::vector<void*>{x.data(), weights->data(), y.data()}});
    EXPECT_EQ(y.back(), 9 * 32 * weights->front());
  }
}

TEST(PackedWeights, AreSharedWhileHeldAndKeepToTheirBudget) {
  setenv("STOKER_CPU_PACKED_MIB", "1", 1);
  const auto store = std::make_shared<cpu::PackedWeights>();
  unsetenv("STOKER_CPU_PACKED_MIB");
  float source = 1;
  const auto find = [&](const char* layout) {
    return store->find(&source, layout, 200'000, [&](float* packed) { *packed = source; });
  };
  cpu::PackedWeights::Copy held = find("a");
  EXPECT_EQ(find("a"), held);
  EXPECT_EQ(find("b"), nullptr);
  held = nullptr;
  source = 2;
  EXPECT_EQ(*find("a"), 2);
  EXPECT_NE(find("b"), nullptr);
}

}  // namespace
}  // namespace stoker::test
