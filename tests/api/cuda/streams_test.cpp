// The library beside a program's own use of the CUDA runtime.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "api/dense_model.h"

namespace api_test {
namespace {

#define ASSERT_CUDA(call) ASSERT_EQ(call, cudaSuccess)

class OwnStream : public ApiTest {
 protected:
  void SetUp() override {
    if (cudaStreamCreate(&stream) != cudaSuccess) GTEST_SKIP() << "there is no GPU";
    parse(DenseModel().onnx());
    config->setFlag(BuilderFlag::kREFIT);
    config->setBuilderOptimizationLevel(0);
    stoker::setDevice(*config, "0");
    stoker::setDevice(*runtime, "0");
    engine = build_and_load();
    context = own(engine->createExecutionContext());
    for (void*& address : addresses) ASSERT_CUDA(cudaMalloc(&address, kBytes));
    ASSERT_CUDA(cudaMemcpy(addresses[0], dense_input().data(), kBytes, cudaMemcpyHostToDevice));
    ASSERT_TRUE(context->setTensorAddresses(addresses.data()));
  }

  Floats result() {
    Floats y(dense_input().size());
    EXPECT_EQ(cudaMemcpy(y.data(), addresses[1], kBytes, cudaMemcpyDeviceToHost), cudaSuccess);
    return y;
  }

  static constexpr size_t kBytes = 4 * DenseModel::kSize * sizeof(float);
  cudaStream_t stream = nullptr;
  std::array<void*, 2> addresses{};
  std::unique_ptr<ICudaEngine> engine;
  std::unique_ptr<IExecutionContext> context;
};

TEST_F(OwnStream, AGraphThatCapturedTheFirstRunSeesARefit) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  ASSERT_TRUE(context->enqueueV3(stream));
  ASSERT_CUDA(cudaStreamEndCapture(stream, &graph));
  ASSERT_CUDA(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  ASSERT_CUDA(cudaGraphLaunch(executable, stream));
  EXPECT_THAT(result(), Near(DenseModel().apply(dense_input()), 1e-4F));

  const DenseModel other{.scale = wave(DenseModel::kSize, 9)};
  const auto refitter = own(createInferRefitter(*engine, logger));
  ASSERT_TRUE(refitter->setNamedWeights("scale", weights(other.scale)) && refitter->refitCudaEngine());
  ASSERT_CUDA(cudaGraphLaunch(executable, stream));
  EXPECT_THAT(result(), Near(other.apply(dense_input()), 1e-4F));
}

// As a garbage collector does.
TEST_F(OwnStream, DeletingObjectsLeavesACaptureWhole) {
  for (int run = 0; run < 3; ++run) ASSERT_TRUE(context->executeV2(addresses.data()));
  cudaGraph_t graph = nullptr;
  ASSERT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  ASSERT_CUDA(cudaMemsetAsync(addresses[1], 0, kBytes, stream));
  context.reset();
  EXPECT_EQ(cudaMemsetAsync(addresses[1], 0, kBytes, stream), cudaSuccess) << "after the context";
  engine.reset();
  EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess) << "after the engine";
}

TEST_F(OwnStream, ARunRecordsTheEventThatItIsGiven) {
  cudaEvent_t start = nullptr;
  cudaEvent_t consumed = nullptr;
  ASSERT_CUDA(cudaEventCreate(&start));
  ASSERT_CUDA(cudaEventCreate(&consumed));
  ASSERT_CUDA(cudaEventRecord(start, stream));
  ASSERT_TRUE(context->enqueueV2(addresses.data(), stream, &consumed));
  ASSERT_CUDA(cudaEventSynchronize(consumed));
  float milliseconds = 0;
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, start, consumed), cudaSuccess) << "the event was never recorded";
}

TEST_F(OwnStream, PinnedManagedAndPooledMemoryAllPassForTheDevices) {
  std::array<void*, 3> outputs{};
  ASSERT_CUDA(cudaMallocHost(outputs.data(), kBytes));
  ASSERT_CUDA(cudaMallocManaged(&outputs[1], kBytes));
  ASSERT_CUDA(cudaMallocAsync(&outputs[2], kBytes, stream));
  for (void* output : outputs) {
    EXPECT_TRUE(context->setTensorAddress("y", output) && context->enqueueV3(stream));
    ASSERT_CUDA(cudaMemcpy(addresses[1], output, kBytes, cudaMemcpyDefault));
    EXPECT_THAT(result(), Near(DenseModel().apply(dense_input()), 1e-4F));
  }
}

/// Runs a kernel that stops with an error, which ends this process's use of CUDA.
void fail_a_kernel() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto call = [&](const char* name, auto... arguments) {
    reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(driver, name))(arguments...);
  };
  void* module = nullptr;
  void* kernel = nullptr;
  call("cuModuleLoadData", &module, ".version 7.0\n.target sm_75\n.address_size 64\n.entry stop() { trap; }\n");
  call("cuModuleGetFunction", &kernel, module, "stop");
  call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  cudaDeviceSynchronize();
}

TEST_F(OwnStream, AfterAKernelHasFailedEveryCallSaysSoAndObjectsCanBeDeleted) {
  GTEST_FLAG(death_test_style) = "threadsafe";
  const auto told_each_time = [&] {
    const auto file = own(engine->serialize());
    for (int run = 0; run < 3; ++run) context->enqueueV3(stream);
    fail_a_kernel();
    const bool failed = !context->enqueueV3(stream) && !context->executeV2(addresses.data()) &&
                        !engine->createExecutionContext() && !load(*file);
    context.reset();
    engine.reset();
    const std::vector<std::string> errors = logger.take_errors();
    for (const std::string& error : errors) std::fprintf(stderr, "%s\n", error.c_str());
    return failed && Matches(Each(HasSubstr("until the process is restarted")))(errors);
  };
  EXPECT_EXIT(std::_Exit(told_each_time() ? 0 : 1), ExitedWithCode(0), "");
}

}  // namespace
}  // namespace api_test
