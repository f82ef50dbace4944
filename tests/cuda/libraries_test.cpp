// The cuBLASLt and cuDNN tactics.
#include <gmock/gmock.h>

#include <future>

#include "cuda/device.h"
#include "cuda/harness.h"
#include "cuda/libraries/library_tactic.h"

namespace stoker::test {
namespace {

using ir::Expr;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr DType kHalf = DType::f16;
const ir::WindowAxis kThree{.size = 3, .before = 1, .after = 1};

Expr add_bias(ir::Group& group) {
  const ir::Index at = ir::indices_of(group.domain);
  const ir::View bias = add_tensor(group, DType::f32, {group.domain[2]}, /*constant=*/true);
  return group.at(bias, std::array{at[2]});
}

ir::Group with_residual_relu(ir::Group group, DType dtype) {
  const Expr biased = ir::accumulator() + add_bias(group);
  add_output(group, dtype, ir::maximum(biased + add_input(group, dtype), ir::real(0)));
  return group;
}

ir::Group with_gelu(ir::Group group, DType dtype) {
  add_output(group, dtype, ir::apply(ir::Op::gelu, {ir::accumulator() + add_bias(group)}));
  return group;
}

ir::Group with_bare_sums(ir::Group group, DType dtype) {
  add_output(group, dtype, ir::accumulator());
  return group;
}

std::vector<std::string> libraries_offered(const ir::Group& group, const char* target,
                                           plan::TacticRequest request = {}) {
  std::vector<std::string> names;
  for (const auto& tactic : cuda::absent_device(cuda::target_named(target), {})->tactics(group, request))
    if (tactic->name().starts_with("cu")) names.push_back(tactic->name());
  return names;
}

TEST(LibraryStores, FuseABiasAResidualAndARelu) {
  const auto stores = cuda::fused_stores(with_residual_relu(matmul_group(DType::f32, 2, 5, 8, 16), DType::f32));
  ASSERT_TRUE(stores && stores->bias && stores->residual);
  EXPECT_TRUE(stores->relu);
  EXPECT_EQ(stores->bias->slot, 2);
  EXPECT_EQ(stores->residual->slot, 3);
  EXPECT_THAT(stores->out.strides, ElementsAre(40, 8, 1));
  EXPECT_FALSE(stores->helper);
  EXPECT_FALSE(cuda::fused_stores(with_gelu(matmul_group(DType::f32, 2, 5, 8, 16), DType::f32)));
}

TEST(LibraryStores, NarrowTheBiasOfANarrowProductFirst) {
  const auto stores = cuda::fused_stores(with_residual_relu(matmul_group(kHalf, 1, 5, 8, 16), kHalf));
  ASSERT_TRUE(stores && stores->helper && stores->helper_goes_first);
  Trial trial(*stores->helper);
  trial.fill(2, [](int64_t k) { return static_cast<double>(k); });
  EXPECT_EQ(stores->bias->dtype, kHalf);
  EXPECT_THAT(trial.expected(stores->bias->slot), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

TEST(LibraryStores, ApplyTheStoresToStagedSums) {
  ir::Group group = matmul_group(kHalf, 1, 2, 3, 16);
  const int out = add_output(group, kHalf, ir::accumulator() * ir::real(2));
  const cuda::LibraryStores stores = cuda::staged_stores(group, DType::f32, {8, 4, 1});
  Trial trial(*stores.helper);
  trial.fill(stores.out.slot, [](int64_t k) { return static_cast<double>(k); });
  EXPECT_THAT(trial.expected(out), ElementsAre(0, 2, 4, 8, 10, 12));
}

TEST(LibraryOffers, DependOnTheProductAndTheRequest) {
  const ir::Group wide = with_residual_relu(conv_group(kHalf, {1, 28, 28, 128}, 128, {kThree, kThree}), kHalf);
  EXPECT_THAT(libraries_offered(wide, "sm_86"), ElementsAre("cudnn_fused", "cudnn_precomputed_gemm"));
  EXPECT_THAT(libraries_offered(wide, "sm_86", {.cudnn = false}), IsEmpty());
  const ir::Group pointwise = with_gelu(conv_group(kHalf, {2, 28, 28, 128}, 128, ir::Window(2)), kHalf);
  EXPECT_THAT(libraries_offered(pointwise, "sm_86"), Contains("cublaslt_0"));

  const ir::Group symbolic = with_gelu(matmul_group(kHalf, 1, ir::symbol(0, {1, 4096}), 768, 768), kHalf);
  EXPECT_THAT(libraries_offered(symbolic, "sm_86", {.typical_symbols = std::array{int64_t{512}}}), IsEmpty());
  const ir::WindowAxis lopsided{.size = 3, .stride = 2, .after = 1};
  EXPECT_THAT(
      libraries_offered(with_gelu(conv_group(kHalf, {1, 56, 56, 64}, 64, {lopsided, lopsided}), kHalf), "sm_86"),
      IsEmpty());
  const ir::Group grouped = with_gelu(conv_group(kHalf, {8, 56, 56, 64}, 64, {kThree, kThree}, /*groups=*/2), kHalf);
  EXPECT_THAT(libraries_offered(grouped, "sm_86"), IsEmpty());
  const ir::WindowAxis leaping{.size = 3, .stride = (int64_t{1} << 32) + 1, .before = 1, .after = 1};
  EXPECT_THAT(libraries_offered(with_gelu(conv_group(kHalf, {8, 56, 56, 64}, 64, {leaping, kThree}), kHalf), "sm_86"),
              IsEmpty());
}

TEST(LibraryOffers, AreFewBesideTheHopperKernels) {
  const ir::Group conv = with_residual_relu(conv_group(kHalf, {1, 28, 28, 128}, 128, {kThree, kThree}), kHalf);
  EXPECT_THAT(libraries_offered(conv, "sm_90"), IsEmpty());
  EXPECT_THAT(libraries_offered(conv, "sm_90", {.effort = 4}), Contains("cudnn_fused"));
  const auto linear = [](int rows) { return with_residual_relu(matmul_group(kHalf, 1, rows, 768, 768), kHalf); };
  EXPECT_THAT(libraries_offered(linear(128), "sm_90"), IsEmpty());
  EXPECT_THAT(libraries_offered(linear(8192), "sm_90"), Contains("cublaslt_0"));
}

class Library : public KernelTest {
 protected:
  /// False if it is not installed.
  bool use(const std::string& prefix, const std::vector<std::string>& files) {
    family = prefix;
    request.effort = 4;
    try {
      cuda::open_optional_library(files);
      return true;
    } catch (const plan::Declined&) {
      return false;
    }
  }

  /// Those of the family that do not decline to load.
  void for_each_kernel(const ir::Group& group, const std::function<void(const plan::Kernel&)>& test) const {
    SCOPED_TRACE(ir::to_string(group));
    for (const auto& tactic : device().tactics(group, request)) {
      if (!tactic->name().starts_with(family)) continue;
      SCOPED_TRACE(tactic->name());
      plan::Binaries binaries;
      std::unique_ptr<plan::Kernel> kernel;
      try {
        tactic->compile(binaries);
        kernel = tactic->load(binaries);
      } catch (const plan::Declined&) {
        continue;
      }
      test(*kernel);
    }
  }

  void check_each_epilogue(const ir::Group& product, DType dtype) {
    for (const auto with : {with_bare_sums, with_residual_relu, with_gelu}) check(with(product, dtype));
  }

  std::vector<DType> types() const {
    if (target().has_bf16()) return {DType::f32, kHalf, DType::bf16};
    return {DType::f32, kHalf};
  }
};

TEST_P(Library, CublasLtMultiplies) {
  if (!use("cublaslt", cuda::versions_for_driver("libcublasLt.so"))) GTEST_SKIP() << "cuBLASLt is not installed";
  for (const DType dtype : types()) {
    check_each_epilogue(matmul_group(dtype, 1, 100, 72, 136), dtype);
    check_each_epilogue(matmul_group(dtype, 3, 33, 19, 21), dtype);
    check_each_epilogue(matmul_group(dtype, 1, 1, 40, 64), DType::f32);
    check_each_epilogue(conv_group(dtype, {2, 7, 9, 32}, 48, ir::Window(2), /*groups=*/2), dtype);
  }
  ir::Group transposed = matmul_group(DType::f32, 2, 24, 40, 56);
  auto& product = std::get<ir::Product>(transposed.call);
  product.a.strides = {24 * 56, 1, 24};
  product.b.strides = {0, 1, 40};
  product.tf32 = target().has_tf32();
  check_each_epilogue(transposed, DType::f32);
}

TEST_P(Library, CublasLtMultipliesLevels) {
  if (!use("cublaslt", cuda::versions_for_driver("libcublasLt.so"))) GTEST_SKIP() << "cuBLASLt is not installed";
  check(requantised(matmul_group(DType::i8, 1, 100, 64, 144)));
  if (target().has_fp8()) check(requantised(matmul_group(DType::f8e4m3, 1, 100, 64, 144)));
}

TEST_P(Library, CudnnConvolves) {
  if (!use("cudnn", {"libcudnn.so.9"})) GTEST_SKIP() << "cuDNN is not installed";
  const ir::WindowAxis sparse{.size = 3, .stride = 2, .dilation = 2, .before = 2, .after = 2};
  for (const DType dtype : types())
    check_each_epilogue(conv_group(dtype, {2, 11, 14, 16}, 24, {kThree, sparse}), dtype);
  check_each_epilogue(conv_group(kHalf, {2, 20, 16}, 16, {kThree}), kHalf);
}

TEST_P(Library, CudnnDeclinesOddConvolutionsAsTheyLoadOrNotAtAll) {
  if (!use("cudnn", {"libcudnn.so.9"})) GTEST_SKIP() << "cuDNN is not installed";
  const ir::WindowAxis sparse{.size = 3, .stride = 2, .dilation = 2, .before = 2, .after = 2};
  for (const DType dtype : {DType::f32, kHalf}) {
    for (const ir::Group& product : {conv_group(dtype, {1, 9, 9, 3}, 5, {sparse, kThree}),
                                     conv_group(dtype, {1, 5, 6, 7, 8}, 8, {kThree, kThree, kThree}),
                                     conv_group(dtype, {1, 5, 6, 7, 3}, 5, {sparse, kThree, kThree})}) {
      const ir::Group group = with_residual_relu(product, dtype);
      const Trial trial(group);
      for_each_kernel(group,
                      [&](const plan::Kernel& kernel) { EXPECT_TRUE(trial.matches(trial.run(device(), kernel))); });
    }
  }
  family = "cudnn_fused";
  check(with_residual_relu(conv_group(kHalf, {2, 11, 14, 16}, 24, {kThree, kThree}), kHalf));
}

TEST_P(Library, CudnnLoadsWithTheCallersMemory) {
  if (!use("cudnn", {"libcudnn.so.9"})) GTEST_SKIP() << "cuDNN is not installed";
  const auto pooled = cuda::open_device({}, {}, {});
  std::vector<std::weak_ptr<void>> lent;
  pooled->set_allocator([&](size_t bytes) {
    plan::Memory memory = device().allocate(bytes);
    lent.push_back(memory);
    return memory;
  });
  const ir::Group group = with_residual_relu(conv_group(kHalf, {2, 11, 14, 16}, 24, {kThree, kThree}), kHalf);
  for (const auto& tactic : pooled->tactics(group, {.effort = 4})) {
    if (tactic->name() != "cudnn_fused") continue;
    plan::Binaries binaries;
    tactic->compile(binaries);
    tactic->load(binaries);
  }
  ASSERT_EQ(lent.size(), 1);
  EXPECT_TRUE(lent.front().expired());
}

// Contexts share a library's handle, and with it any streams that the library forks.
TEST_P(Library, ServesOneThreadWhileAnotherRecords) {
  if (!use("cu", {"libcudnn.so.9"})) GTEST_SKIP() << "cuDNN is not installed";
  for (const ir::Group& group :
       {with_gelu(conv_group(kHalf, {1, 9, 9, 96}, 96, {kThree, kThree}), kHalf),
        with_residual_relu(conv_group(DType::f32, {4, 28, 28, 15}, 21, {kThree, kThree}), DType::f32),
        with_residual_relu(matmul_group(kHalf, 1, 64, 64, 4096), kHalf)}) {
    const Trial trial(group);
    for_each_kernel(group, [&](const plan::Kernel& kernel) {
      const auto run_on_another_thread = [&] {
        EXPECT_TRUE(trial.matches(std::async(std::launch::async, [&] { return trial.run(device(), kernel); }).get()));
      };
      ASSERT_NO_THROW(run_on_another_thread());
      std::vector<plan::Memory> memory;
      std::vector<void*> slots;
      for (const ir::Slot& slot : group.slots)
        slots.push_back(memory.emplace_back(device().allocate(*slot.count.integer() * size_of(slot.dtype))).get());
      const plan::Memory workspace = device().allocate(kernel.workspace_bytes());
      EXPECT_NO_THROW(device().record({[&](plan::Stream stream) {
        kernel.run({slots, {}, workspace.get(), stream});
        EXPECT_NO_THROW(run_on_another_thread());
      }}));
    });
  }
}

STOKER_RUN_ON(Library, std::vector{gpu_machines().front()});

}  // namespace
}  // namespace stoker::test
