#include "cuda/runtime/compiler.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cuda/device.h"
#include "cuda/harness.h"
#include "cuda/raw_kernel.h"
#include "cuda/runtime/kernel_headers.h"
#include "cuda/runtime/nvrtc_workers.h"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

const char* const kCopy = "wait_for_inputs(); out[thread] = in[thread];";

cuda::Compiler compiler_for(const char* target, bool to_ptx = false) { return {cuda::target_named(target), to_ptx}; }

class Nvrtc : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_nvrtc()) GTEST_SKIP() << "NVRTC is not installed";
    setenv("STOKER_CACHE_DIR", folder_.c_str(), 1);
  }
  void TearDown() override {
    unsetenv("STOKER_CACHE_DIR");
    unsetenv("STOKER_DUMP_KERNELS");
    fs::remove_all(folder_);
  }

  static fs::path only_file_in(const fs::path& folder) {
    const std::vector<fs::path> files(fs::directory_iterator(folder), {});
    EXPECT_EQ(files.size(), 1);
    return files.at(0);
  }

  fs::path folder_ = testing::TempDir() + "stoker-cache-" + std::to_string(getpid());
  cuda::KernelSpec copy_ = RawKernel(kCopy).spec;
};

TEST_F(Nvrtc, MakesCubinsOrPtx) {
  EXPECT_TRUE(compiler_for("sm_86").image(copy_).text().starts_with("\177ELF"));
  const std::string older(compiler_for("sm_75", true).image(copy_).text());
  EXPECT_THAT(older, HasSubstr(".target sm_75"));
  EXPECT_THAT(older, Not(HasSubstr("griddepcontrol")));
  EXPECT_THAT(std::string(compiler_for("sm_90", true).image(copy_).text()), HasSubstr("griddepcontrol.wait"));
}

TEST_F(Nvrtc, GivesHoppersOwnInstructionsOnlyToKernelsThatAsk) {
  cuda::KernelSpec spec = RawKernel("asm volatile(\"wgmma.fence.sync.aligned;\");").spec;
  EXPECT_THAT([&] { compiler_for("sm_90").image(spec); }, ThrowsMessage<Error>(HasSubstr("wgmma")));
  spec.hopper = true;
  EXPECT_FALSE(compiler_for("sm_90").image(spec).empty());
}

TEST_F(Nvrtc, MakesPtxForAnArchitectureThatItDoesNotKnow) {
  const cuda::Compiler future({.architecture = 990, .shared_bytes = 1 << 16}, false);
  EXPECT_THAT(std::string(future.image(copy_).text()), HasSubstr(".target sm_"));
}

TEST_F(Nvrtc, RefusesMoreSharedMemoryThanTheTargetHas) {
  cuda::KernelSpec spec = RawKernel(R"(
    __shared__ int tile[4096];
    __shared__ int total;
    tile[in[thread]] = total = thread;
    __syncthreads();
    out[thread] = tile[thread] + total;)")
                              .spec;
  spec.shared_bytes = 47 << 10;
  EXPECT_FALSE(compiler_for("sm_75").image(spec).empty());
  spec.shared_bytes = 48 << 10;
  EXPECT_THAT([&] { compiler_for("sm_75").image(spec); }, ThrowsMessage<Error>(HasSubstr("16388 bytes of static")));
  spec.shared_bytes = 100 << 10;
  EXPECT_THAT([&] { compiler_for("sm_86").image(spec); }, ThrowsMessage<Error>(HasSubstr("sm_86 has 101376")));
}

TEST_F(Nvrtc, ReusesAnEntryOfTheCacheUnlessItIsDamaged) {
  const std::string image(compiler_for("sm_86").image(copy_).text());
  const fs::path entry = only_file_in(folder_ / "kernels");
  fs::create_hard_link(entry, folder_ / "first");
  EXPECT_EQ(compiler_for("sm_86").image(copy_).text(), image);
  EXPECT_TRUE(fs::equivalent(entry, folder_ / "first"));

  const uintmax_t size = fs::file_size(entry);
  for (const uintmax_t left : {size - 1, uintmax_t{7}, uintmax_t{0}}) {
    fs::resize_file(entry, left);
    EXPECT_EQ(compiler_for("sm_86").image(copy_).text(), image);
    EXPECT_EQ(fs::file_size(entry), size);
  }
}

TEST_F(Nvrtc, WorksWhereTheCacheCannotBeWritten) {
  std::ofstream(folder_) << "a file where the folder should be";
  EXPECT_FALSE(compiler_for("sm_86").image(copy_).empty());
}

TEST_F(Nvrtc, DumpsSourcesOnRequest) {
  setenv("STOKER_DUMP_KERNELS", (folder_ / "dump").c_str(), 1);
  compiler_for("sm_86").image(copy_);
  EXPECT_EQ(os::map_file(only_file_in(folder_ / "dump")).text(), copy_.source);
}

TEST_F(Nvrtc, MakesTheSameImageInAWorker) {
  const auto worker = cuda::start_nvrtc_worker();
  EXPECT_THAT([&] { cuda::run_nvrtc_in(*worker, "nonsense", "k.cu", {86}); },
              ThrowsMessage<Error>(HasSubstr("k.cu(1): error")));
  EXPECT_EQ(cuda::run_nvrtc_in(*worker, copy_.source, "k.cu", {86}).image.text(),
            cuda::run_nvrtc(copy_.source, "k.cu", {86}).image.text());
  EXPECT_THAT(worker->ask({"other headers", copy_.source, "k.cu", "86", "0"}),
              testing::ElementsAre(HasSubstr("another release")));
}

TEST(Worker, ThatIsMissingOrEndsIsAnError) {
  EXPECT_THAT([] { os::Worker("/no/such/program", "A=B"); }, ThrowsMessage<Error>(HasSubstr("cannot start")));
  EXPECT_THAT([] { os::Worker("/bin/true", "A=B").ask({std::string(1 << 20, 'x')}); },
              ThrowsMessage<Error>(HasSubstr("ended without answering")));
}

TEST(KernelKey, FollowsWhatDecidesTheImage) {
  const cuda::KernelSpec spec = RawKernel(kCopy).spec;
  const Hash key = compiler_for("sm_90").key(spec);
  EXPECT_EQ(compiler_for("sm_90").key(RawKernel(kCopy, /*blocks=*/7).spec), key);
  EXPECT_NE(compiler_for("sm_90").key(RawKernel("wait_for_inputs();").spec), key);
  EXPECT_NE(compiler_for("sm_89").key(spec), key);
  EXPECT_NE(compiler_for("sm_90", true).key(spec), key);
}

TEST(KernelHeaders, AreFollowedThroughEachOther) {
  std::vector<std::string> names;
  for (const auto* header : cuda::headers_included_by("#include \"cuda/kernels/common.cuh\"\n#include \"ir/scalar.h\""))
    names.emplace_back(header->name);
  EXPECT_THAT(names, testing::ElementsAre("cuda/kernels/common.cuh", "ir/scalar.h", "ir/elements.h"));
}

TEST(AbsentDevice, RunsNothing) {
  const auto device = cuda::absent_device(cuda::target_named("sm_89"), {});
  EXPECT_FALSE(device->present());
  EXPECT_THAT([&] { device->allocate(1); }, ThrowsMessage<Error>(HasSubstr("only a target to build for")));
  EXPECT_THAT([] { cuda::target_named("sm_70"); }, ThrowsMessage<Error>(HasSubstr("sm_75, sm_80")));
}

}  // namespace
}  // namespace stoker::test
