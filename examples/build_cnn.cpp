// Builds a small CNN layer by layer, runs it, and compares it with the same arithmetic in plain loops.
#include <algorithm>
#include <cmath>
#include <random>

#include "common.h"

using namespace nvinfer1;

namespace {

constexpr int kSide = 8, kKernel = 3, kMaps = 4, kClasses = 5;
constexpr int kPooled = kSide / 2;
constexpr int kFeatures = kMaps * kPooled * kPooled;

using Floats = std::vector<float>;

Floats random_values(int count) {
  static std::mt19937 generator;  // NOLINT(cert-*): every run is the same
  Floats values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-0.5F, 0.5F)(generator);
  return values;
}

struct Parameters {
  Floats kernel = random_values(kMaps * kKernel * kKernel);
  Floats bias = random_values(kMaps);
  Floats classifier = random_values(kClasses * kFeatures);
};

Weights weights(const Floats& values) { return {DataType::kFLOAT, values.data(), static_cast<int64_t>(values.size())}; }

void define(INetworkDefinition& network, const Parameters& parameters) {
  ITensor* image = network.addInput("image", DataType::kFLOAT, Dims4(1, 1, kSide, kSide));
  IConvolutionLayer* convolution = network.addConvolutionNd(*image, kMaps, DimsHW(kKernel, kKernel),
                                                            weights(parameters.kernel), weights(parameters.bias));
  convolution->setPaddingNd(DimsHW(1, 1));
  convolution->setName("stem");
  IActivationLayer* relu = network.addActivation(*convolution->getOutput(0), ActivationType::kRELU);
  IPoolingLayer* pooling = network.addPoolingNd(*relu->getOutput(0), PoolingType::kMAX, DimsHW(2, 2));
  pooling->setStrideNd(DimsHW(2, 2));

  IShuffleLayer* flat = network.addShuffle(*pooling->getOutput(0));
  flat->setReshapeDimensions(Dims2(1, kFeatures));
  IConstantLayer* classifier = network.addConstant(Dims2(kClasses, kFeatures), weights(parameters.classifier));
  IMatrixMultiplyLayer* scores = network.addMatrixMultiply(*flat->getOutput(0), MatrixOperation::kNONE,
                                                           *classifier->getOutput(0), MatrixOperation::kTRANSPOSE);
  ISoftMaxLayer* softmax = network.addSoftMax(*scores->getOutput(0));
  softmax->setAxes(1U << 1);
  softmax->getOutput(0)->setName("probabilities");
  network.markOutput(*softmax->getOutput(0));
}

Floats infer(ICudaEngine& engine, const Floats& image) {
  Floats probabilities(kClasses);
  const auto device = own(stoker::openDevice(engine));
  const auto stream = own(device->createStream());
  const auto input = own(device->allocate(image.size() * sizeof(float)));
  const auto output = own(device->allocate(kClasses * sizeof(float)));
  const auto context = own(engine.createExecutionContext());
  check(context->setTensorAddress("image", input->data()));
  check(context->setTensorAddress("probabilities", output->data()));
  check(stream->copy(input->data(), image.data(), image.size() * sizeof(float)));
  check(context->enqueueV3(stream->get()));
  check(stream->copy(probabilities.data(), output->data(), kClasses * sizeof(float)));
  check(stream->synchronize());
  return probabilities;
}

Floats reference(const Parameters& parameters, const Floats& image) {
  Floats features(kFeatures);  // The zeros are the ReLU.
  for (int map = 0; map < kMaps; ++map) {
    for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
      float sum = parameters.bias[map];
      for (int tap = 0; tap < kKernel * kKernel; ++tap) {
        const int y = pixel / kSide + tap / kKernel - 1;
        const int x = pixel % kSide + tap % kKernel - 1;
        if (y >= 0 && y < kSide && x >= 0 && x < kSide)
          sum += image[y * kSide + x] * parameters.kernel[map * kKernel * kKernel + tap];
      }
      float& greatest = features[(map * kPooled + pixel / kSide / 2) * kPooled + pixel % kSide / 2];
      greatest = std::max(greatest, sum);
    }
  }
  Floats shares(kClasses);
  float total = 0;
  for (int label = 0; label < kClasses; ++label) {
    float score = 0;
    for (int k = 0; k < kFeatures; ++k) score += features[k] * parameters.classifier[label * kFeatures + k];
    total += shares[label] = std::exp(score);
  }
  for (float& share : shares) share /= total;
  return shares;
}

}  // namespace

int main() {
  Logger logger;
  const Parameters parameters;
  const auto builder = own(createInferBuilder(logger));
  const auto network = own(builder->createNetworkV2(0));
  define(*network, parameters);
  const auto config = own(builder->createBuilderConfig());
  config->clearFlag(BuilderFlag::kTF32);
  const auto plan = own(builder->buildSerializedNetwork(*network, *config));
  const auto engine = own(own(createInferRuntime(logger))->deserializeCudaEngine(plan->data(), plan->size()));

  const Floats image = random_values(kSide * kSide);
  const Floats found = infer(*engine, image);
  const Floats expected = reference(parameters, image);
  for (int label = 0; label < kClasses; ++label) {
    std::printf("Class %d: %.5f, and by plain loops %.5f\n", label, found[label], expected[label]);
    check(std::abs(found[label] - expected[label]) < 1e-5F);
  }
}
