#include "models.h"

#include <NvOnnxParser.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "api/onnx_model.h"

namespace soak {
namespace {

using namespace nvinfer1;
using api_test::OnnxValue;
using Floats = std::vector<float>;

constexpr int kWidth = 32;
constexpr int kMostVectors = Dense::kMostExtent * Dense::kMostExtent;
constexpr int kStarts = 1000;

struct Logger : ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kWARNING) std::fprintf(stderr, "%s\n", message);
  }
} logger;

/// Small whole numbers, so that sums are exact in any order and any precision.
Floats digits(size_t count, unsigned state) {
  Floats values(count);
  for (float& value : values) value = static_cast<float>((state = state * 1103515245 + 12345) / 65536 % 5) - 2;
  return values;
}

Floats times(const Floats& vectors, const Floats& matrix) {
  Floats result(vectors.size());
  for (size_t at = 0; at < vectors.size(); ++at)
    for (size_t k = 0; k < kWidth; ++k) result[at] += vectors[at - at % kWidth + k] * matrix[k * kWidth + at % kWidth];
  return result;
}

struct Tables {
  Floats first = digits(kWidth * kWidth, 1);
  Floats second = digits(kWidth * kWidth, 2);
  Floats inputs = digits((kMostVectors + kStarts) * kWidth, 3);
  Floats outputs = times(inputs, first);

  Tables() {
    for (float& value : outputs) value = std::max(value, 0.0F);
    outputs = times(outputs, second);
  }
};

const Tables& tables() {
  static const Tables kTables;
  return kTables;
}

Loaded build_and_load(const std::string& onnx, const std::string& device, int level, bool is_dynamic) {
  const auto builder = owned(createInferBuilder(logger));
  const auto network = owned(builder->createNetworkV2(0));
  const auto parser = owned(nvonnxparser::createParser(*network, logger));
  require(parser->parse(onnx.data(), onnx.size()), "the model is parsed");
  const auto config = owned(builder->createBuilderConfig());
  config->setBuilderOptimizationLevel(level);
  stoker::setDevice(*config, device.c_str());
  if (is_dynamic) {
    IOptimizationProfile* profile = builder->createOptimizationProfile();
    profile->setDimensions("x", OptProfileSelector::kMIN, Dims3(1, 1, kWidth));
    profile->setDimensions("x", OptProfileSelector::kOPT, Dims3(8, 8, kWidth));
    profile->setDimensions("x", OptProfileSelector::kMAX, Dims3(Dense::kMostExtent, Dense::kMostExtent, kWidth));
    config->addOptimizationProfile(profile);
  }
  const auto file = owned(builder->buildSerializedNetwork(*network, *config));

  Loaded loaded{owned(createInferRuntime(logger))};
  stoker::setDevice(*loaded.runtime, device.c_str());
  loaded.engine = owned(loaded.runtime->deserializeCudaEngine(file->data(), file->size()));
  loaded.device = owned(stoker::openDevice(*loaded.engine));
  return loaded;
}

}  // namespace

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "It is not so that %s\n", what);
  std::_Exit(1);
}

Lane::Lane(const Loaded& loaded, size_t bytes)
    : context(owned(loaded.engine->createExecutionContext())),
      stream(owned(loaded.device->createStream())),
      staged(owned(loaded.device->allocatePinned(bytes))),
      x(owned(loaded.device->allocate(bytes))),
      y(owned(loaded.device->allocate(bytes))) {
  require(context->setTensorAddress("x", x->data()) && context->setTensorAddress("y", y->data()), "addresses are set");
}

void Lane::run(size_t bytes) {
  require(stream->copy(x->data(), staged->data(), bytes) && context->enqueueV3(stream->get()) &&
              stream->copy(staged->data(), y->data(), bytes) && stream->synchronize(),
          "a run succeeds");
}

Loaded Dense::build(const std::string& device, int level) {
  const std::vector<int64_t> shape{-1, -1, kWidth};
  const std::string onnx = api_test::onnx_model(
      {{"x", OnnxValue::kFloat, shape}},
      {{"", "MatMul", {"x", "first"}, {"p"}}, {"", "Relu", {"p"}, {"r"}}, {"", "MatMul", {"r", "second"}, {"y"}}},
      {{"y", OnnxValue::kFloat, shape}},
      {{"first", {kWidth, kWidth}, tables().first}, {"second", {kWidth, kWidth}, tables().second}});
  return build_and_load(onnx, device, level, /*is_dynamic=*/true);
}

Dense::Dense(const Loaded& loaded) : lane_(loaded, sizeof(float) * kMostVectors * kWidth) {}

void Dense::check(int rows, int columns, unsigned seed) {
  const int count = rows * columns * kWidth;
  const unsigned start = seed % kStarts * kWidth;
  auto* staged = static_cast<float*>(lane_.staged->data());
  std::copy_n(&tables().inputs[start], count, staged);
  require(lane_.context->setInputShape("x", Dims3(rows, columns, kWidth)), "the shape is set");
  lane_.run(count * sizeof(float));
  require(std::equal(staged, staged + count, &tables().outputs[start]), "the products are right");
}

void Dense::repeat() const { require(lane_.context->enqueueV3(lane_.stream->get()), "a run succeeds"); }

void Dense::wait() const { require(lane_.stream->synchronize(), "a run succeeds"); }

Loaded Counting::build(const std::string& device) {
  const std::string onnx = api_test::onnx_model(
      {{"x", OnnxValue::kInt64, {1}}},
      {{"", "Range", {"zero", "x", "one"}, {"numbers"}},
       {"", "CumSum", {"numbers", "zero"}, {"sums"}},
       {"", "ReduceMax", {"sums"}, {"y"}}},
      {{"y", OnnxValue::kInt64, {1}}}, {{"zero", {}, std::vector<int64_t>{0}}, {"one", {}, std::vector<int64_t>{1}}});
  return build_and_load(onnx, device, /*level=*/0, /*is_dynamic=*/false);
}

void Counting::check(int64_t count) {
  int64_t& staged = *static_cast<int64_t*>(lane_.staged->data());
  staged = count;
  lane_.run(sizeof staged);
  require(staged == count * (count - 1) / 2, "the sum is right");
}

}  // namespace soak
