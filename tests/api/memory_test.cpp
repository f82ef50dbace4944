// Memory that the program supplies.
#include <map>

#include "api/dense_model.h"

namespace api_test {
namespace {

using Memory = ApiTest;
using enum ExecutionContextAllocationStrategy;

constexpr int64_t kSize = DenseModel::kSize;

struct Pool : IGpuAllocator {
  explicit Pool(IBuilderConfig& config) : device(stoker::openDevice(config)) {}

  void* allocate(uint64_t size, uint64_t /*alignment*/, AllocatorFlags /*flags*/) noexcept override {
    if (is_full) return nullptr;
    ++requests;
    stoker::IBuffer* buffer = device->allocate(size);
    return blocks.emplace(buffer->data(), buffer).first->first;
  }
  bool deallocate(void* memory) noexcept override { return blocks.erase(memory) == 1; }

  std::unique_ptr<stoker::IDevice> device;
  std::map<void*, std::unique_ptr<stoker::IBuffer>> blocks;
  int requests = 0;
  bool is_full = false;
};

TEST_F(Memory, AnAllocatorSuppliesWeightsAndContextsAndGetsAllBack) {
  Pool pool(*config);
  parse(DenseModel().onnx());
  runtime->setGpuAllocator(&pool);
  auto engine = build_and_load();
  const size_t for_weights = pool.blocks.size();
  EXPECT_GT(for_weights, 0);

  pool.is_full = true;
  EXPECT_EQ(engine->createExecutionContext(), nullptr);
  expect_error({"allocator", std::to_string(engine->getDeviceMemorySize()) + " bytes"});
  pool.is_full = false;
  auto context = own(engine->createExecutionContext());
  EXPECT_EQ(pool.blocks.size(), for_weights + 1);
  EXPECT_THAT(run(*context, {{"x", dense_input()}})["y"], Near(DenseModel().apply(dense_input()), 1e-4F));
  context.reset();
  engine.reset();
  EXPECT_THAT(pool.blocks, IsEmpty());
}

TEST_F(Memory, AnAllocatorMayGoBeforeItsEngine) {
  auto pool = std::make_unique<Pool>(*config);
  parse(DenseModel().onnx());
  runtime->setGpuAllocator(pool.get());
  const auto engine = build_and_load();
  pool.reset();
  EXPECT_EQ(engine->createExecutionContext(), nullptr);
  expect_error({"destroyed"});
}

TEST_F(Memory, AContextRunsInTheMemoryThatItIsGivenIfThatIsEnough) {
  parse(DenseModel().onnx(-1));
  add_profile("x", Dims2(1, kSize), Dims2(4, kSize), Dims2(64, kSize));
  config->setBuilderOptimizationLevel(0);
  const auto engine = build_and_load();
  const auto device = own(stoker::openDevice(*engine));
  const auto context = own(engine->createExecutionContext(kUSER_MANAGED));
  ASSERT_TRUE(context->setInputShape("x", Dims2(4, kSize)));
  const auto needed = static_cast<int64_t>(context->updateDeviceMemorySizeForShapes());
  EXPECT_THAT(needed, AllOf(Gt(0), Lt(engine->getDeviceMemorySizeV2())));
  EXPECT_FALSE(context->enqueueV3(nullptr));
  expect_error({std::to_string(needed) + " bytes", "setDeviceMemoryV2"});

  const auto memory = own(device->allocate(needed));
  context->setDeviceMemoryV2(static_cast<char*>(memory->data()) + 16, needed);
  expect_error({"aligned to 256"});
  context->setDeviceMemoryV2(memory->data(), needed);
  EXPECT_THAT(run(*context, {{"x", dense_input()}})["y"], Near(DenseModel().apply(dense_input()), 1e-4F));
  ASSERT_TRUE(context->setInputShape("x", Dims2(64, kSize)));
  EXPECT_FALSE(context->enqueueV3(nullptr));
  expect_error({"has been given " + std::to_string(needed)});
}

TEST_F(Memory, ASmallShapeNeedsOnlyItsShareOfMemory) {
  constexpr int kMostRows = 4096;
  parse(DenseModel().onnx(-1));
  add_profile("x", Dims2(1, kSize), Dims2(64, kSize), Dims2(kMostRows, kSize));
  config->setBuilderOptimizationLevel(0);
  const auto engine = build_and_load();
  const auto device = own(stoker::openDevice(*engine));
  const auto context = own(engine->createExecutionContext(kUSER_MANAGED));
  ASSERT_TRUE(context->setInputShape("x", Dims2(4, kSize)));
  const auto needed = static_cast<int64_t>(context->updateDeviceMemorySizeForShapes());
  const int64_t most = engine->getDeviceMemorySizeV2();
  EXPECT_LE(needed, most - (kMostRows - 8) * kSize * sizeof(float));

  const auto memory = own(device->allocate(most));
  for (const int64_t given : {most, most, needed, needed, most, needed}) {
    context->setDeviceMemoryV2(memory->data(), given);
    EXPECT_THAT(run(*context, {{"x", dense_input()}})["y"], Near(DenseModel().apply(dense_input()), 1e-4F));
  }
}

TEST_F(Memory, MemoryOfNoStatedSizeNeedOnlyServeTheCurrentShapes) {
  // Two tensors between steps live at once, so in the layout for all shapes one lies far in.
  const DenseModel model;
  parse(onnx_model({{"x", OnnxValue::kFloat, {-1, kSize}}},
                   {{"a", "MatMul", {"x", "w"}, {"a"}},
                    {"b", "MatMul", {"a", "w"}, {"b"}},
                    {"c", "Softmax", {"b"}, {"c"}},
                    {"d", "MatMul", {"c", "w"}, {"d"}},
                    {"e", "Softmax", {"d"}, {"y"}}},
                   {{"y", OnnxValue::kFloat, {-1, kSize}}}, {{"w", {kSize, kSize}, model.first}}));
  add_profile("x", Dims2(1, kSize), Dims2(64, kSize), Dims2(256, kSize));
  config->setBuilderOptimizationLevel(0);
  const auto engine = build_and_load();
  const auto device = own(stoker::openDevice(*engine));
  const auto stream = own(device->createStream());
  const auto context = own(engine->createExecutionContext(kUSER_MANAGED));
  ASSERT_TRUE(context->setInputShape("x", Dims2(4, kSize)));
  const size_t needed = context->updateDeviceMemorySizeForShapes();

  std::string marks(engine->getDeviceMemorySizeV2(), '#');
  const auto memory = own(device->allocate(marks.size()));
  ASSERT_TRUE(stream->copy(memory->data(), marks.data(), marks.size()) && stream->synchronize());
  context->setDeviceMemory(memory->data());
  run(*context, {{"x", dense_input()}});
  ASSERT_TRUE(stream->copy(marks.data(), memory->data(), marks.size()) && stream->synchronize());
  EXPECT_LT(marks.find_last_not_of('#'), needed);
}

TEST_F(Memory, ANewShapeInTheProfileAllocatesNothing) {
  Pool pool(*config);
  parse(DenseModel().onnx(-1));
  add_profile("x", Dims2(1, kSize), Dims2(4, kSize), Dims2(64, kSize));
  config->setBuilderOptimizationLevel(0);
  runtime->setGpuAllocator(&pool);
  const auto engine = build_and_load();
  const auto context = own(engine->createExecutionContext());
  for (const int rows : {4, 1, 64, 17}) {
    const int before = pool.requests;
    ASSERT_TRUE(context->setInputShape("x", Dims2(rows, kSize)));
    EXPECT_THAT(run(*context, {{"x", dense_input(rows)}})["y"], Near(DenseModel().apply(dense_input(rows)), 1e-4F));
    EXPECT_EQ(pool.requests, before + 2);  // the buffers that `run` gives x and y
  }
}

TEST_F(Memory, AContextCanHoldJustWhatItsProfileNeeds) {
  Pool pool(*config);
  parse(DenseModel().onnx(-1));
  for (const int rows : {2, 64}) add_profile("x", Dims2(rows, kSize), Dims2(rows, kSize), Dims2(rows, kSize));
  config->setBuilderOptimizationLevel(0);
  runtime->setGpuAllocator(&pool);
  const auto engine = build_and_load();
  EXPECT_LT(engine->getDeviceMemorySizeForProfileV2(0), engine->getDeviceMemorySizeForProfileV2(1));
  const auto context = own(engine->createExecutionContext(kON_PROFILE_CHANGE));
  const int before = pool.requests;
  ASSERT_TRUE(context->setOptimizationProfileAsync(1, nullptr));
  EXPECT_EQ(pool.requests, before + 1);
  EXPECT_THAT(run(*context, {{"x", dense_input(64)}})["y"], Near(DenseModel().apply(dense_input(64)), 1e-4F));
}

TEST_F(Memory, RunningOutSaysHowMuchWasWanted) {
  const auto device = own(stoker::openDevice(*config));
  EXPECT_EQ(device->allocate(size_t{1} << 60), nullptr);
  expect_error({"1152921504606846976 bytes", device->isGpu() ? "GPU memory" : "host memory", "bytes free"});
  EXPECT_NE(own(device->allocate(1)), nullptr);
}

}  // namespace
}  // namespace api_test
