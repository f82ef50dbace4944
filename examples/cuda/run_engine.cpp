// Runs an engine from a program that uses the CUDA runtime: with executeV2, with enqueueV3, and from a CUDA graph that
// the program captures itself.
// Usage: run_engine ENGINE
#include <NvInfer.h>
#include <NvInferPlugin.h>
#include <cuda_runtime_api.h>

#include <map>
#include <vector>

#include "../common.h"

namespace {

using namespace nvinfer1;

void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  check(status == cudaSuccess);
}

struct Buffer {
  void* device = nullptr;
  std::vector<char> host;
  bool is_input = false;
};

/// The engine's own pointers serve as keys.
using Buffers = std::map<const char*, Buffer>;

Buffers allocate(const ICudaEngine& engine) {
  Buffers buffers;
  for (int index = 0; index < engine.getNbIOTensors(); ++index) {
    const char* name = engine.getIOTensorName(index);
    const Dims dims = engine.getTensorShape(name);
    Buffer& buffer = buffers[name];
    buffer.is_input = engine.getTensorIOMode(name) == TensorIOMode::kINPUT;
    buffer.host = sample_bytes(engine.getTensorDataType(name), dims);
    check_cuda(cudaMalloc(&buffer.device, buffer.host.size()));
    check_cuda(cudaMemcpy(buffer.device, buffer.host.data(), buffer.host.size(), cudaMemcpyHostToDevice));
    std::printf("%s: %ld %ld %ld %ld, %s\n", name, dims.d[0], dims.d[1], dims.d[2], dims.d[3],
                engine.getTensorFormatDesc(name));
  }
  return buffers;
}

/// Waits for the outputs, returns them end to end, and clears them for the next run.
std::vector<char> take_outputs(Buffers& buffers) {
  check_cuda(cudaDeviceSynchronize());
  std::vector<char> all;
  for (auto& entry : buffers) {
    Buffer& buffer = entry.second;
    if (buffer.is_input) continue;
    check_cuda(cudaMemcpy(buffer.host.data(), buffer.device, buffer.host.size(), cudaMemcpyDeviceToHost));
    check_cuda(cudaMemset(buffer.device, 0, buffer.host.size()));
    all.insert(all.end(), buffer.host.begin(), buffer.host.end());
  }
  return all;
}

void replay_own_graph(IExecutionContext& context, cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(context.enqueueV3(stream));
  check_cuda(cudaStreamEndCapture(stream, &graph));
  check_cuda(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  check_cuda(cudaGraphLaunch(executable, stream));
  check_cuda(cudaGraphExecDestroy(executable));
  check_cuda(cudaGraphDestroy(graph));
}

/// The file's bytes, the runtime and the logger are all gone when this returns.
std::unique_ptr<ICudaEngine> load(const char* path) {
  Logger logger;
  check(initLibNvInferPlugins(&logger, ""));
  const std::string plan = read_file(path);
  return own(own(createInferRuntime(logger))->deserializeCudaEngine(plan.data(), plan.size()));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("Usage: run_engine ENGINE\n", stderr);
    return EXIT_FAILURE;
  }
  const auto engine = load(argv[1]);
  const auto context = own(engine->createExecutionContext());
  Buffers buffers = allocate(*engine);

  std::vector<void*> bindings(engine->getNbIOTensors());
  for (int index = 0; index < engine->getNbIOTensors(); ++index)
    bindings[index] = buffers.at(engine->getIOTensorName(index)).device;
  check(context->executeV2(bindings.data()));
  const std::vector<char> executed = take_outputs(buffers);

  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreate(&stream));
  for (const auto& entry : buffers) check(context->setTensorAddress(entry.first, entry.second.device));
  check(context->enqueueV3(stream));
  const std::vector<char> enqueued = take_outputs(buffers);

  replay_own_graph(*context, stream);
  const bool agree = enqueued == executed && take_outputs(buffers) == executed;
  std::puts(agree ? "The three runs agree." : "The three runs differ.");

  check_cuda(cudaStreamDestroy(stream));
  for (const auto& entry : buffers) check_cuda(cudaFree(entry.second.device));
  return agree ? EXIT_SUCCESS : EXIT_FAILURE;
}
