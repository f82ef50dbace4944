// The median microseconds of enqueueV3 and a wait, for an engine with static shapes. interfaces.py runs it.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "stoker.h"

namespace {

using Clock = std::chrono::steady_clock;

class Logger : public nvinfer1::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kERROR) std::cerr << message << '\n';
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::ifstream file(argv[1], std::ios::binary);
  const std::string plan(std::istreambuf_iterator<char>(file), {});
  Logger logger;
  const std::unique_ptr<nvinfer1::IRuntime> runtime(nvinfer1::createInferRuntime(logger));
  const std::unique_ptr<nvinfer1::ICudaEngine> engine(runtime->deserializeCudaEngine(plan.data(), plan.size()));
  if (!engine) return 1;
  const std::unique_ptr<nvinfer1::IExecutionContext> context(engine->createExecutionContext());
  const std::unique_ptr<stoker::IDevice> device(stoker::openDevice(*engine));
  const std::unique_ptr<stoker::IStream> stream(device->createStream());

  std::vector<std::unique_ptr<stoker::IBuffer>> buffers;
  for (int index = 0; index < engine->getNbIOTensors(); ++index) {
    const char* name = engine->getIOTensorName(index);
    const nvinfer1::Dims shape = engine->getTensorShape(name);
    size_t bytes = engine->getTensorBytesPerComponent(name);
    for (int axis = 0; axis < shape.nbDims; ++axis) bytes *= shape.d[axis];
    void* address = buffers.emplace_back(device->allocate(bytes))->data();
    const std::vector<char> zeros(bytes);
    if (!stream->copy(address, zeros.data(), bytes) || !stream->synchronize()) return 1;
    context->setTensorAddress(name, address);
  }

  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::seconds(1); Clock::now() < end || times.size() < 10;) {
    const auto start = Clock::now();
    if (!context->enqueueV3(stream->get()) || !stream->synchronize()) return 1;
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  std::cout << times[times.size() / 2] << '\n';
}
