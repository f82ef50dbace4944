#include "engine/context.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <tuple>

#include "api/boundary.h"
#include "api/runtime.h"
#include "api/values.h"
#include "stoker.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

engine::Context::Arena to_arena(ExecutionContextAllocationStrategy strategy) {
  using enum engine::Context::Arena;
  static constexpr std::array kArenas{every_profile, current_profile, nothing};
  return item_at(kArenas, static_cast<int>(strategy), "allocation strategy");
}

class Context final : public WithChannel<IExecutionContext> {
 public:
  Context(const Engine& engine, ExecutionContextAllocationStrategy strategy)
      : WithChannel(engine.channel().branch()),
        engine_(engine.loaded(), engine.channel().branch()),
        context_(engine.loaded(), to_arena(strategy)) {}

  engine::Context& inner() const { return context_; }

  const ICudaEngine& getEngine() const noexcept override { return engine_; }
  void setName(const char* name) noexcept override {
    attempt(log(), __func__, [&] { name_ = required(name, "the name"); });
  }
  const char* getName() const noexcept override { return name_.c_str(); }

  bool setOptimizationProfileAsync(int32_t profile, cudaStream_t stream) noexcept override {
    return attempt(log(), __func__, [&] { context_.set_profile(profile, stream); });
  }
  int32_t getOptimizationProfile() const noexcept override { return context_.profile(); }

  bool setInputShape(const char* name, const Dims& dims) noexcept override {
    return attempt(log(), __func__, [&] { context_.set_input_shape(engine_.port_index(name), to_extents(dims)); });
  }
  bool allInputDimensionsSpecified() const noexcept override { return context_.all_shapes_set(); }
  bool allInputShapesSpecified() const noexcept override { return context_.all_shape_inputs_bound(); }
  int32_t inferShapes(int32_t most_names, const char** names) noexcept override {
    return guard(log(), __func__, -1, [&] {
      const std::vector<int> ports = context_.inputs_without_shape();
      for (int k = 0; k < std::min<int>(most_names, std::ssize(ports)); ++k)
        required(names, "the array of names")[k] = engine_.getIOTensorName(ports[k]);
      return static_cast<int32_t>(ports.size());
    });
  }
  Dims getTensorShape(const char* name) const noexcept override {
    return guard(log(), __func__, kInvalidDims, [&] { return to_dims(context_.shape(engine_.port_index(name))); });
  }
  Dims getTensorStrides(const char* name) const noexcept override {
    return guard(log(), __func__, kInvalidDims, [&] {
      Extents strides = context_.shape(engine_.port_index(name));
      int64_t stride = 1;
      for (auto axis = strides.rbegin(); axis != strides.rend(); ++axis) {
        const int64_t extent = std::exchange(*axis, stride);
        stride = extent < 0 || stride < 0 ? -1 : stride * extent;
      }
      return to_dims(strides);
    });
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
  bool setTensorAddresses(void* const* addresses) noexcept override {
    return attempt(log(), __func__, [&] { bind_all(addresses); });
  }
  void* getOutputTensorAddress(const char* name) const noexcept override {
    return guard(log(), __func__, nullptr, [&] { return context_.address(output_port(name)); });
  }
  const void* getTensorAddress(const char* name) const noexcept override {
    return guard(log(), __func__, nullptr, [&] { return context_.address(engine_.port_index(name)); });
  }

  bool setInputShapeBinding(int32_t index, const int32_t* data) noexcept override {
    return attempt(log(), __func__, [&] {
      const auto [port, type, count] = shape_input(index);
      required(data, "the array of values");
      std::vector<int64_t>& copy = shape_values_[port];
      copy.resize(count);
      convertElements(DataType::kINT32, data, type, copy.data(), count);
      context_.set_address(port, copy.data());
    });
  }
  bool getShapeBinding(int32_t index, int32_t* data) const noexcept override {
    return attempt(log(), __func__, [&] {
      const auto [port, type, count] = shape_input(index);
      convertElements(type, required(context_.address(port), "the shape input's address"), DataType::kINT32,
                      required(data, "the array of values"), count);
    });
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
      context_.set_allocator(port, allocator ? adapted(port) : nullptr);
      allocators_[port] = Callback(allocator);
    });
  }
  IOutputAllocator* getOutputAllocator(const char* name) const noexcept override {
    return guard(log(), __func__, nullptr, [&] {
      const auto found = allocators_.find(output_port(name));
      return found == allocators_.end() ? nullptr : found->second.get();
    });
  }

  void setDeviceMemoryV2(void* memory, int64_t size) noexcept override {
    attempt(log(), __func__, [&] {
      STOKER_CHECK(size >= 0, "the size is {}", size);
      context_.set_arena(memory, size);
    });
  }
  void setDeviceMemory(void* memory) noexcept override {
    attempt(log(), __func__, [&] { context_.set_arena(memory, SIZE_MAX); });
  }
  size_t updateDeviceMemorySizeForShapes() noexcept override {
    return guard(log(), __func__, 0, [&] { return context_.arena_bytes(); });
  }

  bool enqueueV3(cudaStream_t stream) noexcept override {
    return attempt(log(), __func__, [&] { run(stream); });
  }
  bool executeV2(void* const* bindings) noexcept override {
    return attempt(log(), __func__, [&] {
      bind_all(bindings);
      run(nullptr);
      engine_.loaded()->device().synchronize(nullptr);
    });
  }
  bool setInputConsumedEvent(cudaEvent_t event) noexcept override {
    consumed_ = event;
    return true;
  }
  cudaEvent_t getInputConsumedEvent() const noexcept override { return consumed_; }
  void setDebugSync(bool sync) noexcept override { waits_ = sync; }
  bool getDebugSync() const noexcept override { return waits_; }

  void setProfiler(IProfiler* profiler) noexcept override { profiler_ = Callback(profiler); }
  IProfiler* getProfiler() const noexcept override { return profiler_.get(); }
  void setEnqueueEmitsProfile(bool emits) noexcept override { emits_profile_ = emits; }
  bool getEnqueueEmitsProfile() const noexcept override { return emits_profile_; }
  bool reportToProfiler() const noexcept override {
    return attempt(log(), __func__, [&] {
      IProfiler* profiler = required(profiler_.get(), "the profiler");
      for (const auto& step : times_)
        profiler->reportLayerTime(step.name.c_str(), static_cast<float>(step.milliseconds));
    });
  }

 private:
  void bind_all(void* const* addresses) {
    required(addresses, "the array of bindings");
    for (int port = 0; port < engine_.getNbIOTensors(); ++port)
      if (!shape_values_.contains(port)) context_.set_address(port, addresses[port]);
  }

  /// Its port, type and number of elements.
  std::tuple<int, DataType, size_t> shape_input(int binding) const {
    STOKER_CHECK(binding >= 0 && binding < engine_.getNbBindings(), "there is no binding {}", binding);
    const int port = binding % engine_.getNbIOTensors();
    const engine::Port& tensor = engine_.loaded()->ports()[port];
    STOKER_CHECK(tensor.on_host, "'{}' is not a shape input", tensor.name);
    return {port, to_data_type(tensor.dtype), element_count(context_.shape(port))};
  }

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

  engine::Context::Allocator adapted(int port) {
    return [this, port](const Extents& shape, size_t bytes) {
      const char* name = engine_.getIOTensorName(port);
      IOutputAllocator* allocator = allocators_.at(port).get();
      STOKER_CHECK(allocator, "the allocator of output '{}' has been destroyed", name);
      void* memory = allocator->reallocateOutputAsync(name, context_.address(port), bytes, ir::kBufferAlignment,
                                                      static_cast<cudaStream_t>(stream_));
      allocator->notifyShape(name, to_dims(shape));
      return memory;
    };
  }

  void run(plan::Stream stream) {
    stream_ = stream;
    if (profiler_.get() == nullptr) {
      context_.enqueue(stream);
    } else {
      times_ = context_.run_profiled(stream);
      if (emits_profile_) reportToProfiler();
    }
    if (consumed_) engine_.loaded()->device().signal(consumed_, stream);
    if (waits_) engine_.loaded()->device().synchronize(stream);
  }

  Engine engine_;
  mutable engine::Context context_;
  std::string name_;
  std::map<int, Callback<IOutputAllocator>> allocators_;
  std::map<int, std::vector<int64_t>> shape_values_;  ///< In each input's own type.
  cudaEvent_t consumed_ = nullptr;
  bool waits_ = false;
  Callback<IProfiler> profiler_;
  bool emits_profile_ = true;
  // Of the latest run.
  plan::Stream stream_ = nullptr;
  std::vector<engine::Context::StepTime> times_;
};

}  // namespace

IExecutionContext* Engine::createExecutionContext(ExecutionContextAllocationStrategy strategy) noexcept {
  return create<Context>(log(), __func__, *this, strategy);
}

engine::Context& inner_context(const IExecutionContext& context) {
  return static_cast<const Context&>(context).inner();
}

}  // namespace stoker::api

void stoker::setGraphReplay(nvinfer1::IExecutionContext& context, bool enabled) noexcept {
  static_cast<api::Context&>(context).inner().set_replay(enabled);
}

void stoker::cancel(nvinfer1::IExecutionContext& context) noexcept {
  static_cast<api::Context&>(context).inner().cancel();
}
