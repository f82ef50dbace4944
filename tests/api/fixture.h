// Tests see the library as its users do: through the public headers, on the default device.
#pragma once

#include <NvOnnxParser.h>
#include <gmock/gmock.h>
#include <stoker.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace api_test {

using namespace nvinfer1;
using namespace testing;

using Floats = std::vector<float>;
using Shape = std::vector<int64_t>;
using Feed = std::map<std::string, Floats>;

template <class T>
std::unique_ptr<T> own(T* object) {
  return std::unique_ptr<T>(object);
}

inline Shape shape_of(const Dims& dims) { return {dims.d, dims.d + std::max(dims.nbDims, 0)}; }
inline Weights weights(const Floats& values) { return {DataType::kFLOAT, values.data(), std::ssize(values)}; }
inline auto Near(const Floats& values, float tolerance = 1e-5F) { return Pointwise(FloatNear(tolerance), values); }

class RecordingLogger : public ILogger {
 public:
  void log(Severity severity, const char* message) noexcept override;

  /// Those since the last call.
  std::vector<std::string> take_errors() { return std::exchange(errors_, {}); }
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

 private:
  std::mutex mutex_;
  std::vector<std::string> errors_, warnings_;
};

/// Runs the context with its shapes as they are. Values of every type go in and come out as floats.
Feed run(IExecutionContext& context, const Feed& inputs);

class ApiTest : public Test {
 protected:
  ApiTest() { config->clearFlag(BuilderFlag::kTF32); }
  void TearDown() override { EXPECT_THAT(logger.take_errors(), IsEmpty()); }

  ITensor& input(const char* name, const Dims& dims, DataType type = DataType::kFLOAT);
  void output(const char* name, ILayer* layer);
  /// y = relu(x)
  void add_relu(const Dims& dims = Dims2(1, 2));
  bool parse(const std::string& model);
  void add_profile(const char* name, const Dims& min, const Dims& opt, const Dims& max);

  std::unique_ptr<IHostMemory> build() { return own(builder->buildSerializedNetwork(*network, *config)); }
  std::unique_ptr<ICudaEngine> load(const IHostMemory& file);
  /// Throws if either step fails.
  std::unique_ptr<ICudaEngine> build_and_load();
  Feed evaluate(const Feed& inputs) { return run(*own(build_and_load()->createExecutionContext()), inputs); }

  /// Expects exactly one error since the last call, holding all these texts.
  void expect_error(const std::vector<std::string>& texts);

  RecordingLogger logger;
  std::unique_ptr<IBuilder> builder{createInferBuilder(logger)};
  std::unique_ptr<INetworkDefinition> network{builder->createNetworkV2(0)};
  std::unique_ptr<IBuilderConfig> config{builder->createBuilderConfig()};
  std::unique_ptr<IRuntime> runtime{createInferRuntime(logger)};
  std::unique_ptr<nvonnxparser::IParser> parser{nvonnxparser::createParser(*network, logger)};
};

}  // namespace api_test
