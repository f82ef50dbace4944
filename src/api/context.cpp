#include "engine/context.h"

#include <map>
#include <optional>

#include "api/boundary.h"
#include "api/runtime.h"
#include "api/values.h"
#include "stoker.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

class Context final : public IExecutionContext {
 public:
  explicit Context(const Engine& engine) : engine_(engine.loaded(), engine.log()), context_(engine.loaded()) {}

  void set_replay(bool enabled) noexcept {
    attempt(log(), "setGraphReplay", [&] { context_.set_replay(enabled); });
  }

  const ICudaEngine& getEngine() const noexcept override { return engine_; }

  bool setOptimizationProfileAsync(int32_t profile, cudaStream_t /*stream*/) noexcept override {
    return attempt(log(), __func__, [&] { context_.set_profile(profile); });
  }
  int32_t getOptimizationProfile() const noexcept override { return context_.profile(); }

  bool setInputShape(const char* name, const Dims& dims) noexcept override {
    return attempt(log(), __func__, [&] { context_.set_input_shape(engine_.port_index(name), to_extents(dims)); });
  }
  bool allInputDimensionsSpecified() const noexcept override { return context_.all_shapes_set(); }
  Dims getTensorShape(const char* name) const noexcept override {
    return guard(log(), __func__, kInvalidDims, [&] { return to_dims(context_.shape(engine_.port_index(name))); });
  }

  bool setTensorAddress(const char* name, void* data) noexcept override {
    return attempt(log(), __func__, [&] { bind(name, std::nullopt, data); });
  }
  bool setInputTensorAddress(const char* name, const void* data) noexcept override {
    return attempt(log(), __func__, [&] { bind(name, true, const_cast<void*>(data)); });
  }
  bool setOutputTensorAddress(const char* name, void* data) noexcept override {
    return attempt(log(), __func__, [&] { bind(name, false, data); });
  }
  const void* getTensorAddress(const char* name) const noexcept override {
    return guard(log(), __func__, nullptr, [&] { return context_.address(engine_.port_index(name)); });
  }

  int64_t getMaxOutputSize(const char* name) const noexcept override {
    return guard(log(), __func__, -1, [&] {
      const std::optional<size_t> bytes = context_.most_bytes(output_port(name));
      return bytes ? static_cast<int64_t>(*bytes) : -1;
    });
  }
  bool setOutputAllocator(const char* name, IOutputAllocator* allocator) noexcept override {
    return attempt(log(), __func__, [&] {
      const int port = output_port(name);
      context_.set_allocator(port, allocator ? adapted(*allocator, port) : nullptr);
      allocators_[port] = allocator;
    });
  }
  IOutputAllocator* getOutputAllocator(const char* name) const noexcept override {
    return guard(log(), __func__, nullptr, [&] {
      const auto found = allocators_.find(output_port(name));
      return found == allocators_.end() ? nullptr : found->second;
    });
  }

  bool enqueueV3(cudaStream_t stream) noexcept override {
    return attempt(log(), __func__, [&] { run(stream); });
  }
  bool executeV2(void* const* bindings) noexcept override {
    return attempt(log(), __func__, [&] {
      required(bindings, "the array of bindings");
      for (int port = 0; port < engine_.getNbIOTensors(); ++port) context_.set_address(port, bindings[port]);
      run(nullptr);
      engine_.loaded()->device().synchronize(nullptr);
    });
  }

  void setProfiler(IProfiler* profiler) noexcept override { profiler_ = profiler; }
  IProfiler* getProfiler() const noexcept override { return profiler_; }

 private:
  const Log& log() const { return engine_.log(); }

  /// Binds every port of that name, or those of one direction.
  void bind(const char* name, std::optional<bool> is_input, void* address) {
    const auto ports = engine_.loaded()->ports();
    bool bound = false;
    for (int port = engine_.port_index(name); port < std::ssize(ports); ++port) {
      if (ports[port].name != name || (is_input && ports[port].is_input != *is_input)) continue;
      context_.set_address(port, address);
      bound = true;
    }
    STOKER_CHECK(bound, "'{}' is not an {}", name, is_input.value_or(false) ? "input" : "output");
  }

  int output_port(const char* name) const {
    const auto ports = engine_.loaded()->ports();
    for (int port = engine_.port_index(name); port < std::ssize(ports); ++port)
      if (ports[port].name == name && !ports[port].is_input) return port;
    fail("'{}' is not an output", name);
  }

  engine::Context::Allocator adapted(IOutputAllocator& allocator, int port) {
    return [this, &allocator, port](const Extents& shape, size_t bytes) {
      const char* name = engine_.getIOTensorName(port);
      void* memory = allocator.reallocateOutputAsync(name, context_.address(port), bytes, ir::kBufferAlignment,
                                                     static_cast<cudaStream_t>(stream_));
      allocator.notifyShape(name, to_dims(shape));
      return memory;
    };
  }

  void run(plan::Stream stream) {
    stream_ = stream;
    if (profiler_ == nullptr) return context_.enqueue(stream);
    for (const auto& step : context_.run_profiled(stream))
      profiler_->reportLayerTime(step.name.c_str(), static_cast<float>(step.milliseconds));
  }

  Engine engine_;
  engine::Context context_;
  IProfiler* profiler_ = nullptr;
  std::map<int, IOutputAllocator*> allocators_;
  plan::Stream stream_ = nullptr;  ///< Of the latest run.
};

}  // namespace

IExecutionContext* Engine::createExecutionContext() noexcept { return create<Context>(log_, __func__, *this); }

}  // namespace stoker::api

void stoker::setGraphReplay(nvinfer1::IExecutionContext& context, bool enabled) noexcept {
  static_cast<api::Context&>(context).set_replay(enabled);
}
