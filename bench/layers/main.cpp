// How long it takes to add many layers and read each one's shape, and then to edit some.
#include <NvInfer.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

using namespace nvinfer1;

namespace {

constexpr int kLayers = 10000;
constexpr int kChannels = 8;

class Logger : public ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::fprintf(stderr, "%s\n", message);
  }
};

template <class Work>
void report(const char* what, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  std::printf("%8.1f ms  %s\n",
              std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count(), what);
}

ITensor* read_shape(ILayer* layer) {
  if (layer->getOutput(0)->getDimensions().nbDims != 4) std::exit(EXIT_FAILURE);
  return layer->getOutput(0);
}

}  // namespace

int main() {
  Logger logger;
  const std::unique_ptr<IBuilder> builder(createInferBuilder(logger));
  const std::unique_ptr<INetworkDefinition> network(builder->createNetworkV2(0));
  const std::vector<float> values(kChannels * kChannels * 9, 0.5F);
  const Weights kernel{DataType::kFLOAT, values.data(), std::ssize(values)};
  const Weights bias{DataType::kFLOAT, values.data(), kChannels};
  ITensor* x = network->addInput("x", DataType::kFLOAT, Dims4(-1, kChannels, 32, 32));

  IConvolutionLayer* last = nullptr;
  report("adding 10,000 layers of residual blocks, and reading each one's shape", [&] {
    while (network->getNbLayers() < kLayers) {
      last = network->addConvolutionNd(*x, kChannels, DimsHW(3, 3), kernel, bias);
      last->setPaddingNd(DimsHW(1, 1));
      ITensor* y = read_shape(network->addScale(*read_shape(last), ScaleMode::kCHANNEL, bias, bias, {}));
      y = read_shape(network->addElementWise(*x, *y, ElementWiseOperation::kSUM));
      x = read_shape(network->addActivation(*y, ActivationType::kRELU));
    }
  });
  report("editing the last block 1,000 times, and reading the last shape", [&] {
    for (int edit = 0; edit < 1000; ++edit) {
      last->setBiasWeights(edit % 2 == 0 ? Weights{} : bias);
      read_shape(network->getLayer(kLayers - 1));
    }
  });
  report("changing the input's shape, and reading the last shape", [&] {
    network->getInput(0)->setDimensions(Dims4(2, kChannels, 64, 64));
    read_shape(network->getLayer(kLayers - 1));
  });
}
