#include "api/fixture.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>

namespace api_test {
namespace {

size_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

/// A tensor's memory on the device, bound to a context.
class Binding {
 public:
  Binding(IExecutionContext& context, stoker::IDevice& device, const char* name)
      : type_(context.getEngine().getTensorDataType(name)) {
    const Shape shape = shape_of(context.getTensorShape(name));
    count_ = count_of(shape);
    const bool data_decides = std::ranges::count(shape, -1) != 0;
    host_.resize(data_decides ? context.getMaxOutputSize(name) : count_ * stoker::getTypeInfo(type_).bytes);
    buffer_.reset(device.allocate(host_.size()));
    EXPECT_TRUE(context.setTensorAddress(name, buffer_->data()));
  }

  void write(const Floats& values, stoker::IStream& stream) {
    ASSERT_EQ(values.size(), count_);
    stoker::convertElements(DataType::kFLOAT, values.data(), type_, host_.data(), count_);
    EXPECT_TRUE(stream.copy(buffer_->data(), host_.data(), host_.size()));
  }

  Floats read(stoker::IStream& stream, const Dims& dims) {
    count_ = count_of(shape_of(dims));
    EXPECT_TRUE(stream.copy(host_.data(), buffer_->data(), host_.size()) && stream.synchronize());
    Floats values(count_);
    stoker::convertElements(type_, host_.data(), DataType::kFLOAT, values.data(), count_);
    return values;
  }

 private:
  DataType type_;
  size_t count_;
  std::vector<std::byte> host_;
  std::unique_ptr<stoker::IBuffer> buffer_;
};

}  // namespace

void RecordingLogger::log(Severity severity, const char* message) noexcept {
  const std::lock_guard lock(mutex_);
  if (severity <= Severity::kWARNING) (severity == Severity::kWARNING ? warnings_ : errors_).emplace_back(message);
}

Feed run(IExecutionContext& context, const Feed& inputs) {
  const ICudaEngine& engine = context.getEngine();
  const auto device = own(stoker::openDevice(engine));
  const auto stream = own(device->createStream());
  std::map<std::string, Binding> bindings;
  for (int index = 0; index < engine.getNbIOTensors(); ++index)
    if (const char* name = engine.getIOTensorName(index); engine.getAliasedInputTensor(name) == nullptr)
      bindings.try_emplace(name, context, *device, name);
  for (const auto& [name, values] : inputs) bindings.at(name).write(values, *stream);
  EXPECT_TRUE(context.enqueueV3(stream->get()));

  const auto holder_of = [&](const char* output) {
    const char* input = engine.getAliasedInputTensor(output);
    return input != nullptr ? input : output;
  };
  Feed outputs;
  for (int index = 0; index < engine.getNbIOTensors(); ++index)
    if (const char* name = engine.getIOTensorName(index); stoker::getIOMode(engine, index) == TensorIOMode::kOUTPUT)
      outputs[name] = bindings.at(holder_of(name)).read(*stream, context.getTensorShape(name));
  return outputs;
}

ITensor& ApiTest::input(const char* name, const Dims& dims, DataType type) {
  return *network->addInput(name, type, dims);
}

void ApiTest::output(const char* name, ILayer* layer) {
  layer->getOutput(0)->setName(name);
  network->markOutput(*layer->getOutput(0));
}

void ApiTest::add_relu(const Dims& dims) {
  ILayer* relu = network->addActivation(input("x", dims), ActivationType::kRELU);
  relu->setName("rectify");
  output("y", relu);
}

bool ApiTest::parse(const std::string& model) { return parser->parse(model.data(), model.size()); }

void ApiTest::add_profile(const char* name, const Dims& min, const Dims& opt, const Dims& max) {
  IOptimizationProfile* profile = builder->createOptimizationProfile();
  profile->setDimensions(name, OptProfileSelector::kMIN, min);
  profile->setDimensions(name, OptProfileSelector::kOPT, opt);
  profile->setDimensions(name, OptProfileSelector::kMAX, max);
  config->addOptimizationProfile(profile);
}

std::unique_ptr<ICudaEngine> ApiTest::load(const IHostMemory& file) {
  return own(runtime->deserializeCudaEngine(file.data(), file.size()));
}

std::unique_ptr<ICudaEngine> ApiTest::build_and_load() {
  const auto file = build();
  auto engine = file ? load(*file) : nullptr;
  if (!engine) throw std::runtime_error(PrintToString(logger.take_errors()));
  return engine;
}

void ApiTest::expect_error(const std::vector<std::string>& texts) {
  const std::vector<std::string> errors = logger.take_errors();
  ASSERT_THAT(errors, SizeIs(1));
  for (const std::string& text : texts) EXPECT_THAT(errors[0], HasSubstr(text));
}

}  // namespace api_test
