// Each mistake gets one message that names it, and leaves the objects usable.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <functional>

#include "api/dense_model.h"

namespace api_test {
namespace {

/// y = a + b, for vectors of up to 8 elements.
class Misuse : public ApiTest {
 protected:
  void SetUp() override {
    ITensor& a = input("a", kDynamic);
    output("y", network->addElementWise(a, input("b", kDynamic), ElementWiseOperation::kSUM));
    IOptimizationProfile* profile = builder->createOptimizationProfile();
    for (const char* name : {"a", "b"})
      for (const int which : {0, 1, 2}) profile->setDimensions(name, OptProfileSelector{which}, {1, {2 << which}});
    config->addOptimizationProfile(profile);
    config->setBuilderOptimizationLevel(0);
    engine = build_and_load();
    context = own(engine->createExecutionContext());
    device = own(stoker::openDevice(*engine));
    memory = own(device->allocate(1024));
  }

  void TearDown() override {
    set_shapes(2, 2);
    EXPECT_THAT(run(*context, {{"a", {1, 2}}, {"b", {3, 4}}})["y"], ElementsAre(4, 6));
    ApiTest::TearDown();
  }

  void set_shapes(int64_t a, int64_t b) {
    EXPECT_TRUE(context->setInputShape("a", {1, {a}}) && context->setInputShape("b", {1, {b}}));
  }
  void* at(size_t offset) const { return static_cast<char*>(memory->data()) + offset; }
  bool execute(void* a, void* b, void* y) { return context->executeV2(std::array{a, b, y}.data()); }

  static constexpr Dims kDynamic{1, {-1}};
  std::unique_ptr<ICudaEngine> engine;
  std::unique_ptr<IExecutionContext> context;
  std::unique_ptr<stoker::IDevice> device;
  std::unique_ptr<stoker::IBuffer> memory;
};

TEST_F(Misuse, ShapesThatAreUnsetOutOfRangeOrAtOdds) {
  std::array<const char*, 1> missing{};
  EXPECT_EQ(context->inferShapes(1, missing.data()), 2);
  EXPECT_STREQ(missing[0], "a");
  EXPECT_FALSE(execute(at(0), at(0), at(256)));
  expect_error({"'a'", "not been set"});
  EXPECT_FALSE(context->setInputShape("a", {1, {9}}));
  expect_error({"'a'", "9", "2 to 8"});
  EXPECT_FALSE(context->setInputShape("a", {9, {}}));
  expect_error({"9"});
  EXPECT_FALSE(context->setInputShape("y", {1, {2}}));
  expect_error({"'y' is an output"});

  set_shapes(3, 4);
  EXPECT_EQ(context->inferShapes(0, nullptr), -1);
  expect_error({"'a'", "3", "'b'", "4"});
  EXPECT_FALSE(execute(at(0), at(0), at(256)));
  expect_error({"'a'", "3", "'b'", "4"});
}

TEST_F(Misuse, AddressesThatAreUnsetOrMisaligned) {
  set_shapes(8, 8);
  EXPECT_FALSE(execute(at(0), at(0), nullptr));
  expect_error({"no address", "output 'y'"});
  EXPECT_FALSE(context->setTensorAddress("b", at(2)));
  expect_error({"'b'", "aligned"});
}

TEST_F(Misuse, AnOutputThatOverlapsAnInput) {
  set_shapes(8, 8);
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_FALSE(execute(at(0), at(64), at(80)));
    expect_error({"output 'y'", "overlaps input 'b'", "32 bytes"});
  }
  set_shapes(4, 4);
  EXPECT_TRUE(execute(at(64), at(64), at(80)));
}

TEST_F(Misuse, AHostPointerOnAGpu) {
  if (!device->isGpu()) GTEST_SKIP() << "there is no GPU";
  set_shapes(4, 4);
  alignas(16) std::array<float, 4> ones{1, 1, 1, 1};
  alignas(16) std::array<float, 4> sums{};
  // Some systems let a GPU use all host memory.
  if (execute(ones.data(), ones.data(), sums.data()))
    EXPECT_THAT(sums, Each(2));
  else
    expect_error({"input 'a'", "host pointer"});
}

TEST_F(Misuse, NamesAndNumbersThatDoNotExist) {
  EXPECT_FALSE(context->setTensorAddress("z", at(0)));
  expect_error({"'z'", "'a', 'b', 'y'"});
  EXPECT_FALSE(context->setOptimizationProfileAsync(1, nullptr));
  expect_error({"profile 1", "has 1"});
  EXPECT_EQ(engine->getTensorBytesPerComponent("a", 1), -1);
  expect_error({"profile 1"});
  EXPECT_EQ(engine->getIOTensorName(-1), nullptr);
  expect_error({"tensor -1"});
  EXPECT_EQ(engine->createExecutionContext(ExecutionContextAllocationStrategy{7}), nullptr);
  expect_error({"strategy 7"});
}

TEST_F(Misuse, NullArguments) {
  const std::vector<std::function<void()>> calls{
      [&] { context->setTensorAddress(nullptr, at(0)); },
      [&] { context->setInputShape(nullptr, kDynamic); },
      [&] { context->getTensorStrides(nullptr); },
      [&] { context->setOutputAllocator(nullptr, nullptr); },
      [&] { context->setName(nullptr); },
      [&] { context->inferShapes(1, nullptr); },
      [&] { context->enqueueV2(nullptr, nullptr, nullptr); },
      [&] { context->reportToProfiler(); },
      [&] { engine->getTensorDataType(nullptr); },
      [&] { engine->getProfileShape(nullptr, 0, OptProfileSelector::kMIN); },
      [&] { config->addOptimizationProfile(nullptr); },
      [&] { stoker::setMetadata(*config, nullptr, ""); },
      [&] { stoker::getMetadata(*engine, nullptr); },
  };
  for (const auto& call : calls) {
    call();
    expect_error({"null"});
  }
}

TEST_F(Misuse, CallbacksThatHaveBeenDestroyed) {
  struct Listener : IProfiler, IOutputAllocator {
    void reportLayerTime(const char* /*name*/, float /*ms*/) noexcept override { ADD_FAILURE(); }
    void notifyShape(const char* /*name*/, const Dims& /*dims*/) noexcept override { ADD_FAILURE(); }
  };
  {
    Listener listener;
    context->setProfiler(&listener);
    context->setOutputAllocator("y", &listener);
  }
  set_shapes(4, 4);
  EXPECT_FALSE(execute(at(0), at(0), at(256)));
  expect_error({"allocator of output 'y'", "destroyed"});
  context->setOutputAllocator("y", nullptr);
}

TEST_F(Misuse, AForkedChildRunsOnTheCpuAndIsToldWhyItCannotOnAGpu) {
  set_shapes(4, 4);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const bool ran = execute(at(0), at(0), at(256));
    const bool told = Matches(Contains(HasSubstr("forked")))(logger.take_errors());
    _exit((device->isGpu() ? told : ran && build()) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

struct Recorder : IErrorRecorder {
  int32_t getNbErrors() const noexcept override { return static_cast<int32_t>(errors.size()); }
  ErrorCode getErrorCode(int32_t /*index*/) const noexcept override { return ErrorCode::kUNSPECIFIED_ERROR; }
  ErrorDesc getErrorDesc(int32_t index) const noexcept override { return errors[index].c_str(); }
  bool hasOverflowed() const noexcept override { return false; }
  void clear() noexcept override { errors.clear(); }
  bool reportError(ErrorCode /*code*/, ErrorDesc text) noexcept override {
    errors.emplace_back(text);
    return true;
  }
  RefCount incRefCount() noexcept override { return ++references; }
  RefCount decRefCount() noexcept override { return --references; }

  std::vector<std::string> errors;
  int references = 0;
};

TEST_F(Misuse, ARecorderHearsOfWhatWasMadeAfterItWasSet) {
  Recorder recorder;
  runtime->setErrorRecorder(&recorder);
  auto recorded = own(build_and_load()->createExecutionContext());
  runtime->setErrorRecorder(nullptr);
  EXPECT_EQ(recorded->getErrorRecorder(), &recorder);
  recorded->setTensorAddress(std::string(200, 'z').c_str(), nullptr);
  context->setTensorAddress("unheard", nullptr);
  EXPECT_THAT(recorder.errors, ElementsAre(AllOf(HasSubstr("zzz"), SizeIs(IErrorRecorder::kMAX_DESC_LENGTH))));
  EXPECT_THAT(logger.take_errors(), SizeIs(2));
  recorded.reset();
  EXPECT_EQ(recorder.references, 0);
  context->setErrorRecorder(&recorder);  // and the context outlives it
}

}  // namespace
}  // namespace api_test
