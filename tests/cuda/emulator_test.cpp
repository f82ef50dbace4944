// The emulator runs what a GPU would, and reports what a GPU would get wrong.
#include <gmock/gmock.h>

#include "base/error.h"
#include "cuda/device.h"
#include "cuda/emulator/device.h"
#include "cuda/raw_kernel.h"

namespace stoker::test {
namespace {

using testing::HasSubstr;

std::vector<int> emulate(const RawKernel& kernel) {
  const ir::Target target = cuda::target_named("sm_90");
  return kernel.run(*emulator::open_device(target), emulator::open_backend(target));
}

template <class Element>
std::vector<int> each(const Element& element) {
  std::vector<int> values;
  for (int k = 0; k < RawKernel::kCount; ++k) values.push_back(element(k));
  return values;
}

std::string failure_of(const RawKernel& kernel) {
  try {
    emulate(kernel);
  } catch (const Error& error) {
    return error.what();
  }
  return "no failure";
}

constexpr const char* kReverse = R"(
  __shared__ int tile[64];
  wait_for_inputs();
  tile[thread] = in[block * 64 + thread];
  {}
  out[block * 64 + thread] = tile[63 - thread];)";

TEST(Emulator, BarriersOrderSharedMemory) {
  const std::vector<int> reversed = each([](int k) { return k ^ 63; });
  EXPECT_EQ(emulate(RawKernel(fmt::format(kReverse, "__syncthreads();"), 4)), reversed);
  EXPECT_NE(emulate(RawKernel(fmt::format(kReverse, "__syncwarp();"), 4)), reversed);
}

TEST(Emulator, ShufflesVotesAndAtomics) {
  const std::vector<int> out = emulate(RawKernel(R"(
    wait_for_inputs();
    int sum = in[block * 64 + thread];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
    if (thread % 32 == 0) atomicAdd(out, sum);
    if (block != 0 || thread >= 16) return;
    out[16 + thread] = __shfl_up_sync(0xFFFF, thread, 1, 8);
    out[1] = __ballot_sync(0xFFFF, thread % 4 == 0);)",
                                                 4));
  EXPECT_EQ(out[0], 255 * 256 / 2);
  EXPECT_EQ(out[1], 0x1111);
  EXPECT_THAT(std::span(out).subspan(22, 4), testing::ElementsAre(5, 6, 8, 8));
}

TEST(Emulator, ThreadsThatHaveExitedDoNotHoldABarrier) {
  const RawKernel kernel("wait_for_inputs(); if (thread % 2) return; __syncwarp(); __syncthreads(); out[thread] = 1;");
  EXPECT_EQ(emulate(kernel), each([](int k) { return k < 64 && k % 2 == 0; }));
}

TEST(Emulator, BlocksOfAClusterReadEachOthersSharedMemory) {
  RawKernel kernel(R"(
    using namespace stoker::emulator;
    __shared__ int fixed[64];
    int* dynamic = reinterpret_cast<int*>(dynamic_shared());
    const auto partners = [](int* mine) {
      return *reinterpret_cast<int*>(shared_pointer(shared_address_in(shared_address(mine), position().cluster_rank ^ 1), 4));
    };
    wait_for_inputs();
    fixed[thread] = in[block * 64 + thread];
    dynamic[thread] = 1000 * block;
    cluster_arrive(), cluster_wait();
    out[block * 64 + thread] = partners(fixed + thread) + partners(dynamic + thread);
    cluster_arrive(), cluster_wait();)",
                   4);
  kernel.spec.cluster[0] = 2;
  kernel.spec.shared_bytes = 256;
  EXPECT_EQ(emulate(kernel), each([](int k) { return (k ^ 64) + 1000 * (k / 64 ^ 1); }));
}

TEST(Emulator, ReportsDeadlocks) {
  EXPECT_THAT(failure_of(RawKernel(
                  "wait_for_inputs(); if (thread < 32) __syncthreads(); else stoker::emulator::barrier(1, 64, true);")),
              HasSubstr("from thread 32 of block (0, 0, 0) on, they wait for a named barrier"));
  EXPECT_THAT(failure_of(RawKernel("wait_for_inputs(); while (in[0] == 0) stoker::emulator::yield();")),
              HasSubstr("deadlock"));
}

TEST(Emulator, ReportsBadAddresses) {
  EXPECT_THAT(failure_of(RawKernel("wait_for_inputs(); out[thread] = in[200 + thread];")),
              HasSubstr("thread 56 of block (0, 0, 0): illegal address"));
  EXPECT_THAT(failure_of(RawKernel("wait_for_inputs(); *reinterpret_cast<Pack<int, 4>*>(out + thread) = {};")),
              HasSubstr("thread 1 of block (0, 0, 0): misaligned address"));
}

TEST(Emulator, HoldsKernelsToTheRulesOfEarlyLaunch) {
  EXPECT_THAT(failure_of(RawKernel("")), HasSubstr("never calls wait_for_inputs"));
  EXPECT_THAT(failure_of(RawKernel("out[thread] = 1; wait_for_inputs();")), HasSubstr("writes before wait_for_inputs"));
  const RawKernel early_reader("const int x = in[thread]; wait_for_inputs(); out[thread] = x;");
  EXPECT_EQ(emulate(early_reader)[5], -1);
}

TEST(Launch, IsHeldToTheHardwaresLimits) {
  RawKernel kernel("__trap();");
  kernel.spec.grid = {1, 65536, 1};
  EXPECT_THAT(failure_of(kernel), HasSubstr("an extent of the grid is 65536"));
  kernel.spec.grid = {1, 0, 1};
  EXPECT_EQ(failure_of(kernel), "no failure");
  kernel.spec.grid = {1, 1, 1};
  kernel.spec.tensor_maps = {{.extents = {6, 8}, .strides = {6}, .box = {4, 8}}};
  EXPECT_THAT(failure_of(kernel), HasSubstr("stride in bytes is 24, and must be a multiple of 16"));
}

}  // namespace
}  // namespace stoker::test
