// Builds an engine from one model, refits it with the weights of another, and then with the first's again.
// Usage: refit A.onnx B.onnx    The models have one structure, and fixed shapes.
#include <NvInfer.h>
#include <NvOnnxParser.h>
#include <stoker.h>

#include <vector>

#include "common.h"

namespace {

using namespace nvinfer1;

std::unique_ptr<ICudaEngine> build(const char* model, Logger& logger) {
  const auto builder = own(createInferBuilder(logger));
  const auto network = own(builder->createNetworkV2(0));
  check(own(nvonnxparser::createParser(*network, logger))->parseFromFile(model, 0));
  const auto config = own(builder->createBuilderConfig());
  config->setFlag(BuilderFlag::kFP16);
  config->setFlag(BuilderFlag::kREFIT);
  return own(builder->buildEngineWithConfig(*network, *config));
}

void refit(ICudaEngine& engine, const char* model, Logger& logger) {
  const auto refitter = own(createInferRefitter(engine, logger));
  check(own(nvonnxparser::createParserRefitter(*refitter, logger))->refitFromFile(model));
  check(refitter->refitCudaEngine());
}

/// Runs on sample inputs, and returns the bytes of every tensor.
std::vector<std::vector<char>> run(IExecutionContext& context) {
  const ICudaEngine& engine = context.getEngine();
  const auto device = own(stoker::openDevice(engine));
  const auto stream = own(device->createStream());
  std::vector<std::vector<char>> tensors;
  std::vector<std::unique_ptr<stoker::IBuffer>> buffers;
  for (int index = 0; index < engine.getNbIOTensors(); ++index) {
    const char* name = engine.getIOTensorName(index);
    tensors.push_back(sample_bytes(engine.getTensorDataType(name), engine.getTensorShape(name)));
    buffers.push_back(own(device->allocate(tensors[index].size())));
    check(stream->copy(buffers[index]->data(), tensors[index].data(), tensors[index].size()));
    check(context.setTensorAddress(name, buffers[index]->data()));
  }
  check(context.enqueueV3(stream->get()));
  for (size_t index = 0; index < tensors.size(); ++index)
    check(stream->copy(tensors[index].data(), buffers[index]->data(), tensors[index].size()));
  check(stream->synchronize());
  return tensors;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("Usage: refit A.onnx B.onnx\n", stderr);
    return EXIT_FAILURE;
  }
  Logger logger;
  const auto engine = build(argv[1], logger);
  const auto context = own(engine->createExecutionContext());
  const auto first = run(*context);
  for (const char* model : {argv[2], argv[1]}) {
    refit(*engine, model, logger);
    std::printf("With the weights of %s, the results are %s.\n", model,
                run(*context) == first ? "the first ones" : "different");
  }
}
