// Launches, graphs, streams and timing on a real GPU.
#include <future>

#include "cuda/harness.h"
#include "cuda/raw_kernel.h"
#include "cuda/runtime/gpu_backend.h"

namespace stoker::test {
namespace {

constexpr int kCount = RawKernel::kCount;
constexpr size_t kBytes = kCount * sizeof(int);

/// Each round adds 1 to every element twice, through a second buffer and from another block's element.
class Gpu : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (IsSkipped()) return;
    plan::Binaries binaries;
    kernel_ = increment_.tactic(cuda::gpu_backend(target(), cuda::open_gpu({})))->load(binaries);
    here_ = device().allocate(kBytes);
    there_ = device().allocate(kBytes);
    device().upload(here_.get(), std::vector<int>(kCount).data(), kBytes);
  }

  plan::Device::Work rounds(int count) const {
    return [this, count](plan::Stream stream) {
      for (int round = 0; round < count; ++round) {
        kernel_->run({.slots = std::array{here_.get(), there_.get()}, .stream = stream});
        kernel_->run({.slots = std::array{there_.get(), here_.get()}, .stream = stream});
      }
    };
  }

  void expect_all(int value) const {
    std::vector<int> values(kCount);
    device().download(values.data(), here_.get(), kBytes);
    EXPECT_EQ(values, std::vector(kCount, value));
  }

  RawKernel increment_{
      "release_next_kernel(); wait_for_inputs(); const int k = block * 64 + thread; out[k] = in[255 - k] + 1;", 4};
  std::unique_ptr<plan::Kernel> kernel_;
  plan::Memory here_, there_;
};

TEST_P(Gpu, KeepsAChainOfEarlyLaunchesInOrder) {
  device().execute(rounds(100));
  expect_all(200);
}

TEST_P(Gpu, RecordsWithoutRunningAndReplaysOnTheNullStream) {
  const auto recording = device().record({[&](plan::Stream stream) {
    EXPECT_TRUE(device().is_capturing(stream));
    rounds(50)(stream);
    device().copy(there_.get(), here_.get(), kBytes, stream);
    rounds(1)(stream);
  }});
  expect_all(0);
  recording->replay(nullptr);
  recording->replay(nullptr);
  device().synchronize(nullptr);
  expect_all(204);
}

TEST_P(Gpu, AnAmendmentChangesOnlyLaterReplays) {
  const plan::Memory aside = device().allocate(kBytes);
  const auto increment = [&](const plan::Memory& from, const plan::Memory& to) -> plan::Device::Work {
    return [&](plan::Stream stream) { kernel_->run({.slots = std::array{from.get(), to.get()}, .stream = stream}); };
  };
  const auto recording = device().record({rounds(200), increment(here_, there_), increment(there_, here_)});
  recording->replay(nullptr);
  recording->amend(2, increment(there_, aside));
  recording->replay(nullptr);
  device().synchronize(nullptr);
  expect_all(802);
  here_ = aside;
  expect_all(804);
}

TEST_P(Gpu, RecoversFromAFailedRecording) {
  EXPECT_THROW(device().record({[&](plan::Stream stream) {
    rounds(1)(stream);
    fail("a step failed");
  }}),
               Error);
  device().execute(rounds(1));
  expect_all(2);
}

TEST_P(Gpu, WorksFromAThreadThatHasNoContext) {
  std::async(std::launch::async, [&] {
    rounds(3)(nullptr);
    device().synchronize(nullptr);
    expect_all(6);
  }).get();
}

TEST_P(Gpu, OrdersStreamsByEvents) {
  const auto working = device().create_stream();
  const auto copying = device().create_stream();
  const auto start = device().create_event();
  const auto end = device().create_event();
  const plan::Memory pinned = device().allocate_pinned(kBytes);
  start->record(working.get());
  rounds(100)(working.get());
  end->record(working.get());
  end->hold(copying.get());
  device().copy(pinned.get(), here_.get(), kBytes, copying.get());
  device().synchronize(copying.get());
  EXPECT_EQ(static_cast<int*>(pinned.get())[kCount - 1], 200);
  EXPECT_GT(end->milliseconds_since(*start), 0);
}

TEST_P(Gpu, StagesACopyWhileAnotherThreadCapturesGlobally) {
  const auto captured = device().create_stream();
  const auto copying = device().create_stream();
  const auto stage = [&] {
    const plan::Memory pinned = device().allocate_pinned(kBytes);
    const auto transferred = device().create_event();
    device().copy(pinned.get(), here_.get(), kBytes, copying.get());
    transferred->record(copying.get());
    transferred->synchronize();
    device().synchronize(copying.get());
  };
  device().as_current([&] {
    constexpr cuda::cu::CaptureMode kGlobalCapture{};
    cuda::driver().cuStreamBeginCapture_v2(captured.get(), kGlobalCapture);
    EXPECT_NO_THROW(std::async(std::launch::async, stage).get());
    void* graph = nullptr;
    ASSERT_EQ(cuda::driver().cuStreamEndCapture.status(captured.get(), &graph), 0);
    cuda::driver().cuGraphDestroy(graph);
  });
}

TEST_P(Gpu, TimesShortAndLongWork) {
  const double short_time = device().time(rounds(1));
  EXPECT_GT(short_time, 0);
  EXPECT_GT(device().time(rounds(1000)), short_time);
}

STOKER_RUN_ON(Gpu, gpu_machines());

}  // namespace
}  // namespace stoker::test
