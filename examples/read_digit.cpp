// Reads a handwritten digit, on a GPU or on the CPU.
// Usage: read_digit MODEL.onnx|ENGINE PICTURE.txt
#include <NvInfer.h>
#include <NvOnnxParser.h>
#include <stoker.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "common.h"

namespace {

using namespace nvinfer1;

constexpr int kSide = 8;
using Image = std::array<float, kSide * kSide>;

std::string build(const std::string& model, Logger& logger) {
  const auto builder = own(createInferBuilder(logger));
  const auto network = own(builder->createNetworkV2(0));
  const auto parser = own(nvonnxparser::createParser(*network, logger));
  check(parser->parseFromFile(model.c_str(), static_cast<int>(ILogger::Severity::kWARNING)));

  IOptimizationProfile* profile = builder->createOptimizationProfile();
  profile->setDimensions("image", OptProfileSelector::kMIN, Dims4(1, 1, kSide, kSide));
  profile->setDimensions("image", OptProfileSelector::kOPT, Dims4(1, 1, kSide, kSide));
  profile->setDimensions("image", OptProfileSelector::kMAX, Dims4(32, 1, kSide, kSide));
  const auto config = own(builder->createBuilderConfig());
  config->addOptimizationProfile(profile);
  config->setFlag(BuilderFlag::kFP16);

  const auto plan = own(builder->buildSerializedNetwork(*network, *config));
  return {static_cast<const char*>(plan->data()), plan->size()};
}

/// A picture has eight rows of eight pixels, and each pixel is a character written twice.
Image to_image(const std::string& picture) {
  const std::string shades = ".:-=+*#%@";
  Image image{};
  size_t characters = 0;
  for (const char character : picture) {
    const size_t shade = shades.find(character);
    if (shade == std::string::npos) continue;
    if (characters / 2 < image.size()) image[characters / 2] = static_cast<float>(shade) / 8;
    ++characters;
  }
  if (characters != 2 * image.size())
    std::fprintf(stderr, "Expected 8 rows of 16 characters from %s\n", shades.c_str());
  check(characters == 2 * image.size());
  return image;
}

void classify(ICudaEngine& engine, const Image& image) {
  std::array<float, 10> probabilities{};
  int64_t digit = 0;

  // A program that only runs on GPUs may use cudaMalloc, cudaMemcpyAsync and its own streams instead.
  const auto device = own(stoker::openDevice(engine));
  const auto stream = own(device->createStream());
  const auto image_buffer = own(device->allocate(sizeof image));
  const auto probabilities_buffer = own(device->allocate(sizeof probabilities));
  const auto digit_buffer = own(device->allocate(sizeof digit));

  const auto context = own(engine.createExecutionContext());
  check(context->setInputShape("image", Dims4(1, 1, kSide, kSide)));
  check(context->setTensorAddress("image", image_buffer->data()));
  check(context->setTensorAddress("probabilities", probabilities_buffer->data()));
  check(context->setTensorAddress("digit", digit_buffer->data()));

  check(stream->copy(image_buffer->data(), image.data(), sizeof image));
  check(context->enqueueV3(stream->get()));
  check(stream->copy(probabilities.data(), probabilities_buffer->data(), sizeof probabilities));
  check(stream->copy(&digit, digit_buffer->data(), sizeof digit));
  check(stream->synchronize());
  std::printf("This is a %d, with probability %.3f. It was read on: %s\n", static_cast<int>(digit),
              probabilities[digit], device->getDescription());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("Usage: read_digit MODEL.onnx|ENGINE PICTURE.txt\n", stderr);
    return EXIT_FAILURE;
  }
  Logger logger;
  const std::string source = argv[1];
  const bool is_model = source.substr(source.rfind('.') + 1) == "onnx";
  const std::string plan = is_model ? build(source, logger) : read_file(source);
  const auto engine = own(own(createInferRuntime(logger))->deserializeCudaEngine(plan.data(), plan.size()));

  const std::string picture = read_file(argv[2]);
  std::printf("\n%s\n", picture.c_str());
  classify(*engine, to_image(picture));
}
