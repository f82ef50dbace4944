// Loads the library of this folder, and puts both its plugins between two matrix products. The first call builds and
// saves an engine; the second loads it, and compares its results with plain arithmetic.
//
//   use_plugins build libexample_plugins.so plugins.engine
//   use_plugins run libexample_plugins.so plugins.engine
#include <algorithm>

#include "../common.h"

using namespace nvinfer1;

namespace {

constexpr int kWidth = 256;
constexpr int kMostRows = 4096;
constexpr float kGain = 0.5F;

/// Doubles a row. Small whole numbers stay exact in every precision.
ITensor* add_doubling(INetworkDefinition& network, ITensor* x) {
  std::vector<float> matrix(kWidth * kWidth);
  for (int k = 0; k < kWidth; ++k) matrix[k * kWidth + k] = 2;
  ITensor* weights =
      network.addConstant(Dims2(kWidth, kWidth), {DataType::kFLOAT, matrix.data(), kWidth * kWidth})->getOutput(0);
  return network.addMatrixMultiply(*x, MatrixOperation::kNONE, *weights, MatrixOperation::kNONE)->getOutput(0);
}

ITensor* add_squared_relu(INetworkDefinition& network, ITensor* x) {
  auto* creator = static_cast<IPluginCreatorV3One*>(getPluginRegistry()->getCreator("SquaredRelu", "1"));
  check(creator != nullptr);
  const PluginField gain("gain", &kGain, PluginFieldType::kFLOAT32, 1);
  const PluginFieldCollection fields{1, &gain};
  const auto plugin = own(creator->createPlugin("square", &fields, TensorRTPhase::kBUILD));
  return network.addPluginV3(&x, 1, nullptr, 0, *plugin)->getOutput(0);
}

ITensor* add_reversal(INetworkDefinition& network, ITensor* x) {
  IPluginCreator* creator = getPluginRegistry()->getPluginCreator("ShuffleColumns", "1");
  check(creator != nullptr);
  std::vector<int32_t> order(kWidth);
  for (int k = 0; k < kWidth; ++k) order[k] = kWidth - 1 - k;
  const PluginField field("order", order.data(), PluginFieldType::kINT32, kWidth);
  const PluginFieldCollection fields{1, &field};
  IPluginV2* plugin = creator->createPlugin("reverse", &fields);
  ITensor* y = network.addPluginV2(&x, 1, *plugin)->getOutput(0);
  plugin->destroy();
  return y;
}

void build(IBuilder& builder, const char* path) {
  const auto network = own(builder.createNetworkV2(0));
  ITensor* x = network->addInput("x", DataType::kFLOAT, Dims2(-1, kWidth));
  for (const auto add : {add_doubling, add_squared_relu, add_doubling, add_reversal, add_doubling})
    x = add(*network, x);
  x->setName("y");
  network->markOutput(*x);

  IOptimizationProfile* profile = builder.createOptimizationProfile();
  profile->setDimensions("x", OptProfileSelector::kMIN, Dims2(1, kWidth));
  profile->setDimensions("x", OptProfileSelector::kOPT, Dims2(kMostRows, kWidth));
  profile->setDimensions("x", OptProfileSelector::kMAX, Dims2(kMostRows, kWidth));
  const auto config = own(builder.createBuilderConfig());
  config->addOptimizationProfile(profile);
  config->setFlag(BuilderFlag::kFP16);
  config->setBuilderOptimizationLevel(1);
  check(stoker::save(*own(builder.buildSerializedNetwork(*network, *config)), path));
}

void run(IRuntime& runtime, const char* path) {
  const std::string plan = read_file(path);
  const auto engine = own(runtime.deserializeCudaEngine(plan.data(), plan.size()));
  const auto context = own(engine->createExecutionContext());
  const auto device = own(stoker::openDevice(*engine));
  const auto stream = own(device->createStream());
  const auto input = own(device->allocate(kMostRows * kWidth * sizeof(float)));
  const auto output = own(device->allocate(kMostRows * kWidth * sizeof(float)));
  check(context->setTensorAddress("x", input->data()) && context->setTensorAddress("y", output->data()));

  // From the second run of a shape on, the engine replays CUDA graphs.
  int seed = 0;
  for (const int rows : {kMostRows, kMostRows, kMostRows, 3, 3, 3, kMostRows}) {
    std::vector<float> x(rows * kWidth), y(x.size());
    for (size_t k = 0; k < x.size(); ++k) x[k] = static_cast<float>((k + seed) % 11) - 3;
    ++seed;
    check(context->setInputShape("x", Dims2(rows, kWidth)));
    check(stream->copy(input->data(), x.data(), x.size() * sizeof(float)));
    check(context->enqueueV3(stream->get()));
    check(stream->copy(y.data(), output->data(), y.size() * sizeof(float)) && stream->synchronize());

    int wrong = 0;
    for (size_t k = 0; k < y.size(); ++k) {
      const float positive = std::max(2 * x[k / kWidth * kWidth + kWidth - 1 - k % kWidth], 0.0F);
      wrong += y[k] != 4 * kGain * positive * positive;
    }
    std::printf("%d rows: %d values are wrong\n", rows, wrong);
    check(wrong == 0);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string verb = argc == 4 ? argv[1] : "";
  if (verb != "build" && verb != "run") {
    std::fputs("Usage: use_plugins build|run LIBRARY ENGINE\n", stderr);
    return EXIT_FAILURE;
  }
  Logger logger;
  check(getPluginRegistry()->loadLibrary(argv[2]) != nullptr);
  if (verb == "build")
    build(*own(createInferBuilder(logger)), argv[3]);
  else
    run(*own(createInferRuntime(logger)), argv[3]);
}
