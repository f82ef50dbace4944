#include "cuda/tactics/hopper_product.h"

#include <algorithm>
#include <regex>

#include "base/os.h"
#include "cuda/device.h"
#include "cuda/emulator/device.h"
#include "cuda/harness.h"
#include "cuda/runtime/gpu_backend.h"

namespace stoker::test {
namespace {

using ir::Expr;
using Kinds = std::vector<std::string>;

constexpr DType kHalf = DType::f16;
const Kinds kBothRegimes = {R"(_s\d+$)", "persistent"};

ir::Product& product_of(ir::Group& group) { return std::get<ir::Product>(group.call); }

Expr bias(ir::Group& group, DType dtype = DType::f32) {
  const ir::View view = add_tensor(group, dtype, {group.domain[0], group.domain[2]}, /*constant=*/true);
  return group.at(view, ir::Index{ir::index(0, group.domain[0]), ir::index(2, group.domain[2])});
}

/// With a bias, a residual and a ReLU.
ir::Group finished(ir::Group group) {
  const DType dtype = group.slots[0].dtype;
  const Expr biased = ir::accumulator() + bias(group);
  add_output(group, dtype, ir::maximum(biased + add_input(group, dtype), ir::real(0)));
  return group;
}

ir::WindowAxis same(int64_t size, int64_t stride = 1, int64_t dilation = 1) {
  return {size, stride, dilation, size / 2 * dilation, size / 2 * dilation};
}

cuda::Recipes recipes_for(const ir::Group& group, const ir::Target& target, std::span<const int64_t> symbols = {}) {
  return cuda::hopper_product_recipes({group, target, {.typical_symbols = symbols}}, SIZE_MAX);
}

class HopperProduct : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (IsSkipped()) return;
    if (target().architecture != 90) GTEST_SKIP() << "the GPU is not sm_90";
    family = "hopper_";
    backend_ = GetParam().emulated ? emulator::open_backend(target()) : cuda::gpu_backend(target(), cuda::open_gpu({}));
  }

  /// Checks the first tiling whose name matches each pattern, at each of the sizes. It is chosen for the first.
  void check_kinds(const ir::Group& group, const Kinds& kinds = kBothRegimes,
                   const std::vector<std::vector<int64_t>>& sizes = {{}}) {
    // With few multiprocessors, each persistent block has many tiles even of a small product.
    ir::Target small = target();
    small.multiprocessors = 4;
    plan::Tactics tactics;
    for (const std::string& kind : kinds) {
      const cuda::Recipes recipes = recipes_for(group, kind.find("split") == kind.npos ? small : target(), sizes[0]);
      const std::regex pattern(kind);
      const auto found = std::ranges::find_if(
          recipes, [&](auto& r) { return std::regex_search(r.name.substr(family.size()), pattern); });
      ASSERT_NE(found, recipes.end()) << "no tiling matches " << kind;
      tactics.push_back(cuda::recipe_tactic(*found, group, backend_));
    }
    plan::Binaries binaries;
    os::parallel_for(std::ssize(tactics), [&](int64_t k) { tactics[k]->compile(binaries); });
    for (const auto& symbols : sizes) {
      const Trial trial(group, symbols);
      for (const auto& tactic : tactics) {
        SCOPED_TRACE(tactic->name());
        const auto kernel = tactic->load(binaries);
        const SlotData result = trial.run(device(), *kernel);
        EXPECT_TRUE(trial.matches(result));
        EXPECT_TRUE(!both_directions || trial.run(device(), *kernel, /*backwards=*/true) == result);
      }
    }
  }

  bool both_directions = false;

 private:
  std::shared_ptr<cuda::Backend> backend_;
};

TEST_P(HopperProduct, EveryCrew) {
  check_kinds(finished(matmul_group(kHalf, 1, 1300, 72, 136)),
              {R"(^64x.*_1x1_s\d+$)", R"(^128x.*_2x1_s\d+$)", "^128x.*_2x1.*persistent", "^256x.*_2x1", "_3x1",
               R"(^64x32.*_1x2_s\d+_persistent)", "^256x.*_1x2", "_1x3", "half_persistent", "^64x16.*_1x4", "_2x2"});
}

TEST_P(HopperProduct, EveryTileWidth) {
  check_kinds(finished(matmul_group(kHalf, 1, 70, 1344, 16)), {"x8x", "x16x", "x32x", "x64x", "x96x", "x128x"});
  for (const int columns : {48, 80, 112, 144, 160, 192, 224, 256})
    check_kinds(finished(matmul_group(kHalf, 1, 70, columns, 16)), {fmt::format("x{}x", columns)});
}

TEST_P(HopperProduct, RaggedColumns) {
  for (const int columns : {1, 4, 6, 19, 24, 1000}) check_kinds(finished(matmul_group(kHalf, 1, 67, columns, 40)));
}

TEST_P(HopperProduct, EveryStepDepth) {
  check_kinds(finished(matmul_group(kHalf, 1, 100, 40, 8)), {"x32b"});
  check_kinds(finished(matmul_group(kHalf, 1, 100, 40, 24)), {"x64b", "x64b.*persistent"});
  check_kinds(finished(matmul_group(kHalf, 1, 100, 40, 144)), {"x32b", "x64b", "x128b"});
}

TEST_P(HopperProduct, RingWrapsAround) { check_kinds(finished(matmul_group(kHalf, 1, 130, 32, 2400))); }

TEST_P(HopperProduct, Splits) {
  both_directions = true;
  const Kinds splits = {"^64x.*split2", "^64x.*split3", "^128x.*split4", "^64x.*split6", "^64x.*split8"};
  check_kinds(finished(matmul_group(kHalf, 1, 83, 40, 696)), splits);
  check_kinds(finished(matmul_group(kHalf, 1, 1, 19, 512)), {"split4"});
  check_kinds(finished(conv_group(kHalf, {1, 7, 7, 128}, 32, {same(3), same(3)})), {"split4$", "split4_sliding"});
}

TEST_P(HopperProduct, PairsShareWeights) {
  both_directions = true;
  check_kinds(finished(matmul_group(kHalf, 5, 300, 136, 72)), {"_2x1.*pair", "_1x2.*pair"});
  check_kinds(finished(conv_group(kHalf, {3, 13, 9, 32}, 68, {same(3), same(3)})), {"pair$", "pair_sliding"});
}

TEST_P(HopperProduct, ResidentWeights) {
  both_directions = true;
  check_kinds(finished(matmul_group(kHalf, 1, 900, 88, 72)), {"x32x.*resident", "x96x.*_1x2.*resident"});
  check_kinds(finished(conv_group(kHalf, {4, 17, 15, 32}, 24, {same(3), same(3)})),
              {"persistent_resident", "sliding_resident"});
}

TEST_P(HopperProduct, Windows) {
  check_kinds(finished(conv_group(kHalf, {2, 11, 14, 24}, 16, {same(3, 2), same(3, 2)})));
  check_kinds(finished(conv_group(kHalf, {2, 11, 14, 80}, 16, {same(1, 2), same(1, 3)})));
  check_kinds(finished(conv_group(kHalf, {1, 12, 9, 8}, 8, {{2, 2, 1, 0, 1}, {4, 1, 2, 3, 0}})));
  check_kinds(finished(conv_group(kHalf, {3, 50, 16}, 16, {same(5, 2, 3)})));
  check_kinds(finished(conv_group(kHalf, {2, 5, 6, 7, 16}, 8, {same(3, 2), {2, 1, 2, 1, 0}, same(3)})));
}

TEST_P(HopperProduct, SlidingTaps) {
  for (const int channels : {16, 32, 64})
    check_kinds(finished(conv_group(kHalf, {2, 9, 13, channels}, 16, {same(3, 2), same(3)})), {"sliding"});
  check_kinds(finished(conv_group(kHalf, {2, 6, 21, 64}, 16, {same(1), {5, 1, 3, 4, 1}})), {"sliding"});
  check_kinds(finished(conv_group(kHalf, {2, 300, 16}, 16, {same(7)})), {"^256x.*sliding"});
  // The last tap reads a whole tile of rows, far past the few that were loaded.
  check_kinds(finished(conv_group(kHalf, {1, 8, 64}, 8, {same(3, 1, 8)})), {"sliding"});
}

TEST_P(HopperProduct, Groups) {
  both_directions = true;
  check_kinds(finished(conv_group(kHalf, {2, 8, 9, 144}, 72, {same(3), same(3)}, 3)), {R"(_s\d+$)", "resident"});
  check_kinds(finished(conv_group(kHalf, {2, 8, 9, 160}, 80, {same(3), same(1)}, 5)), {"persistent$"});
}

TEST_P(HopperProduct, ChannelSlices) {
  ir::Group group = conv_group(kHalf, {2, 8, 9, 64}, 16, {same(3), same(3)});
  ir::Product& conv = product_of(group);
  conv.a.offset = 16;
  conv.b.offset = 8;
  conv.a.shape.back() = conv.b.shape.back() = 36;
  check_kinds(finished(group));
}

TEST_P(HopperProduct, OverlappingPixels) {
  ir::Group group = conv_group(kHalf, {2, 13, 10, 64}, 32, {{.size = 4}, {.size = 1}});
  group.slots[0].count = 2 * 13 * 13 * 16;
  product_of(group).a.strides = {13 * 13 * 16, 13 * 16, 16, 1};
  check_kinds(finished(group), {R"(_s\d+$)", "sliding"});
  product_of(group).a.strides[2] = 8;
  check_kinds(finished(group));
}

TEST_P(HopperProduct, BatchesOfEitherOperand) {
  for (const int repeated : {0, 1}) {
    ir::Group group = matmul_group(kHalf, 3, 70, 24, 48);
    (repeated == 0 ? product_of(group).a : product_of(group).b).strides[0] = 0;
    group.slots[1].constant = false;
    check_kinds(finished(group));
  }
}

TEST_P(HopperProduct, Types) {
  check_kinds(finished(matmul_group(DType::bf16, 1, 90, 40, 72)));
  ir::Group group = conv_group(DType::f32, {1, 9, 9, 36}, 40, {same(3), same(3)});
  product_of(group).tf32 = true;
  check_kinds(finished(group), {"split2$", "persistent_sliding"});
}

TEST_P(HopperProduct, Levels) {
  for (const DType dtype : {DType::i8, DType::u8, DType::f8e4m3}) {
    check_kinds(requantised(matmul_group(dtype, 1, 300, 192, 208)), {"x32x", "x192x.*persistent", "split2", "pair"});
    check_kinds(requantised(conv_group(dtype, {2, 9, 9, 64}, 44, {same(3), same(3)})), {R"(_s\d+$)", "sliding"});
  }
}

TEST_P(HopperProduct, Epilogues) {
  ir::Group group = matmul_group(kHalf, 2, 150, 48, 32);
  const ir::Index at = ir::indices_of(group.domain);
  const Expr biased = ir::accumulator() + bias(group, kHalf);
  const Expr row_scale = group.at(add_tensor(group, DType::f32, {150}), ir::Index{at[1]});
  add_output(group, kHalf, biased * ir::apply(ir::Op::sigmoid, {biased}));
  add_output(group, DType::f32, biased * row_scale + add_input(group, DType::f32));
  const ir::View transposed = add_tensor(group, kHalf, {2, 48, 150});
  group.stores.push_back(
      {transposed.slot, transposed.offset_of(ir::Index{at[0], at[2], at[1]}), ir::apply(ir::Op::gelu, {biased})});
  check_kinds(group);

  ir::Group bare = matmul_group(kHalf, 1, 64, 64, 64);
  add_output(bare, kHalf, ir::accumulator());
  check_kinds(bare);
}

TEST_P(HopperProduct, SymbolicSizes) {
  both_directions = true;
  const Expr x = ir::symbol(0, {0, 700}), y = ir::symbol(1, {1, 40}), z = ir::symbol(2, {1, 40});
  check_kinds(finished(matmul_group(kHalf, 1, x, 72, 256)), {"split2", "pair", "resident"}, {{700}, {1}, {0}, {129}});
  check_kinds(finished(matmul_group(kHalf, 2, x, y, 8 * z)), kBothRegimes, {{100, 33, 9}, {3, 1, 1}, {70, 40, 40}});
  check_kinds(finished(conv_group(kHalf, {x, y, z, 16}, 16, {same(3, 2), same(3)})), {R"(_s\d+$)", "sliding"},
              {{2, 12, 17}, {1, 1, 1}, {9, 5, 3}, {0, 4, 4}});
}

STOKER_RUN_ON(HopperProduct, (std::vector<Machine>{{true, "sm_90"}, {false, ""}}));

TEST(HopperProductRecipes, DeclineWhatTmaCannotRead) {
  const ir::Target target = cuda::target_named("sm_90");
  const auto offered = [&](const ir::Group& group) { return !recipes_for(finished(group), target).empty(); };
  EXPECT_TRUE(offered(matmul_group(kHalf, 1, 64, 64, 24)));
  EXPECT_FALSE(offered(matmul_group(kHalf, 1, 64, 64, 20)));
  EXPECT_FALSE(offered(matmul_group(kHalf, 1, 64, 64, 0)));
  EXPECT_FALSE(offered(matmul_group(DType::f32, 1, 64, 64, 24)));
  EXPECT_FALSE(offered(conv_group(kHalf, {1, 32, 32, 16}, 16, {same(3, 9), same(3)})));
  EXPECT_FALSE(offered(conv_group(kHalf, {1, 32, 32, 16}, 16, {same(3), same(3, 1, 130)})));
  // A step would read the next group's channels, and an infinity there would spoil this group.
  EXPECT_FALSE(offered(conv_group(kHalf, {1, 8, 8, 48}, 16, {same(3), same(3)}, 2)));

  ir::Group shifted = matmul_group(kHalf, 1, 64, 64, 24);
  product_of(shifted).a.offset = 4;
  EXPECT_FALSE(offered(shifted));
}

TEST(HopperProductRecipes, CompileForTheGpu) {
  if (!has_nvrtc()) GTEST_SKIP() << "there is no NVRTC";
  const ir::Target target = cuda::target_named("sm_90");
  const auto backend = cuda::gpu_backend(target, std::nullopt);
  plan::Binaries binaries;
  for (const ir::Group& group : {finished(matmul_group(DType::bf16, 1, 8192, 768, 768)),
                                 finished(conv_group(kHalf, {1, 14, 14, 256}, 256, {same(3), same(3)}))})
    EXPECT_NO_THROW(backend->compile(recipes_for(group, target)[0].launches()[0], binaries));
}

TEST(HopperProductRecipes, HaveDistinctNames) {
  const ir::Group group = finished(conv_group(kHalf, {8, 28, 28, 96}, 200, {same(3), same(3)}));
  cuda::Recipes recipes = recipes_for(group, cuda::target_named("sm_90"));
  std::ranges::sort(recipes, {}, &cuda::Recipe::name);
  EXPECT_GT(recipes.size(), 100);
  EXPECT_EQ(std::ranges::adjacent_find(recipes, {}, &cuda::Recipe::name), recipes.end());
}

}  // namespace
}  // namespace stoker::test
