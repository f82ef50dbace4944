#include "api/runtime.h"

#include <array>
#include <map>
#include <string>

#include "api/boundary.h"
#include "api/resources.h"
#include "api/values.h"
#include "base/os.h"
#include "stoker.h"

namespace stoker::api {

using namespace nvinfer1;

namespace {

TensorIOMode mode_of(const engine::Port& port) { return port.is_input ? TensorIOMode::kINPUT : TensorIOMode::kOUTPUT; }

class Runtime final : public WithResources<IRuntime> {
 public:
  using WithResources::WithResources;

  engine::Placement& placement() { return placement_; }

  /// `source` gives what Engine::load takes.
  ICudaEngine* load(const char* call, const auto& source) noexcept {
    return guard(log(), call, nullptr, [&] {
      const os::ThreadLimit limit(getMaxThreads());
      engine::Placement placement = placement_;
      placement.allocator = allocator();
      return new Engine(engine::Engine::load(source(), placement, log()), channel().branch());
    });
  }

  ICudaEngine* deserializeCudaEngine(const void* blob, size_t size) noexcept override {
    return load(__func__, [&] { return to_span(blob, size); });
  }

  void setEngineHostCodeAllowed(bool allowed) noexcept override { host_code_allowed_ = allowed; }
  bool getEngineHostCodeAllowed() const noexcept override { return host_code_allowed_; }
  void setDLACore(int32_t core) noexcept override {
    attempt(log(), __func__, [&] { STOKER_CHECK(core == -1, "there is no DLA core {}: Stoker uses no DLA", core); });
  }

 private:
  engine::Placement placement_;
  bool host_code_allowed_ = false;
};

const char* describe_format(DType dtype) {
  // Never destroyed, as engines may be used from the destructors of a program's globals.
  static const auto& texts = *[] {
    auto* made = new std::map<DType, std::string>;
    for (const DTypeInfo& row : all_dtypes())
      (*made)[row.dtype] = fmt::format("Row major linear {} format (kLINEAR)", row.label);
    return made;
  }();
  return texts.at(dtype).c_str();
}

}  // namespace

int Engine::port_index(const char* name) const { return loaded_->port_named(required(name, "the tensor's name")); }

const engine::Port& Engine::port(const char* name, int profile) const {
  STOKER_CHECK(profile >= 0 && profile < loaded_->profile_count(),
               "there is no optimisation profile {}: the engine has {}", profile, loaded_->profile_count());
  return port(name);
}

IHostMemory* Engine::serialize() const noexcept {
  return guard(log(), __func__, nullptr, [&] { return to_host_memory(loaded_->serialize(), log()); });
}

const char* Engine::getName() const noexcept { return loaded_->name().c_str(); }

int32_t Engine::getNbLayers() const noexcept {
  return guard(log(), __func__, -1, [&] { return static_cast<int32_t>(loaded_->steps(0).size()); });
}

ProfilingVerbosity Engine::getProfilingVerbosity() const noexcept {
  return static_cast<ProfilingVerbosity>(loaded_->options().profiling_verbosity);
}

int64_t Engine::getDeviceMemorySizeV2() const noexcept { return static_cast<int64_t>(loaded_->device_memory_bytes()); }

int64_t Engine::getDeviceMemorySizeForProfileV2(int32_t profile) const noexcept {
  return guard(log(), __func__, 0, [&] { return static_cast<int64_t>(loaded_->device_memory_bytes(profile)); });
}

int32_t Engine::getNbIOTensors() const noexcept { return static_cast<int32_t>(loaded_->ports().size()); }

const char* Engine::getIOTensorName(int32_t index) const noexcept {
  return guard(log(), __func__, nullptr, [&] { return item_at(loaded_->ports(), index, "tensor").name.c_str(); });
}

TensorIOMode Engine::getTensorIOMode(const char* name) const noexcept {
  return guard({}, __func__, TensorIOMode::kNONE, [&] { return mode_of(port(name)); });
}

Dims Engine::getTensorShape(const char* name) const noexcept {
  return guard(log(), __func__, kInvalidDims, [&] { return to_dims(port(name).shape); });
}

DataType Engine::getTensorDataType(const char* name) const noexcept {
  return guard(log(), __func__, DataType::kFLOAT, [&] { return to_data_type(port(name).dtype); });
}

TensorLocation Engine::getTensorLocation(const char* name) const noexcept {
  return guard(log(), __func__, TensorLocation::kDEVICE,
               [&] { return port(name).on_host ? TensorLocation::kHOST : TensorLocation::kDEVICE; });
}

bool Engine::isShapeInferenceIO(const char* name) const noexcept {
  return guard(log(), __func__, false, [&] { return port(name).on_host; });
}

const char* Engine::getAliasedInputTensor(const char* name) const noexcept {
  return guard(log(), __func__, nullptr, [&] {
    const std::optional<int> input = port(name).aliased_input;
    return input ? loaded_->ports()[*input].name.c_str() : nullptr;
  });
}

TensorFormat Engine::getTensorFormat(const char* name, int32_t profile) const noexcept {
  attempt(log(), __func__, [&] { port(name, profile); });
  return TensorFormat::kLINEAR;
}

const char* Engine::getTensorFormatDesc(const char* name, int32_t profile) const noexcept {
  return guard(log(), __func__, "", [&] { return describe_format(port(name, profile).dtype); });
}

int32_t Engine::getTensorVectorizedDim(const char* name, int32_t profile) const noexcept {
  attempt(log(), __func__, [&] { port(name, profile); });
  return -1;
}

int32_t Engine::getTensorComponentsPerElement(const char* name, int32_t profile) const noexcept {
  return attempt(log(), __func__, [&] { port(name, profile); }) ? 1 : -1;
}

int32_t Engine::getTensorBytesPerComponent(const char* name, int32_t profile) const noexcept {
  return guard(log(), __func__, -1, [&] { return size_of(port(name, profile).dtype); });
}

int32_t Engine::getNbOptimizationProfiles() const noexcept { return loaded_->profile_count(); }

Dims Engine::getProfileShape(const char* name, int32_t profile, OptProfileSelector select) const noexcept {
  return guard(log(), __func__, kInvalidDims, [&] {
    const auto [min, opt, max] = loaded_->shape_range(profile, port_index(name));
    const std::array shapes{min, opt, max};
    return to_dims(item_at(shapes, static_cast<int>(select), "selector"));
  });
}

const Extents& Engine::profile_values(const char* name, int32_t profile, OptProfileSelector select) const {
  const network::ShapeRange& range = loaded_->value_range(profile, port_index(name));
  const std::array bounds{&range.min, &range.opt, &range.max};
  return *item_at(bounds, static_cast<int>(select), "selector");
}

const int32_t* Engine::getProfileTensorValues(const char* name, int32_t profile,
                                              OptProfileSelector select) const noexcept {
  return guard(log(), __func__, nullptr, [&] { return narrow_values_.of(profile_values(name, profile, select)); });
}

const int64_t* Engine::getProfileTensorValuesV2(const char* name, int32_t profile,
                                                OptProfileSelector select) const noexcept {
  return guard(log(), __func__, nullptr, [&] { return profile_values(name, profile, select).data(); });
}

}  // namespace stoker::api

nvinfer1::IRuntime* nvinfer1::createInferRuntime(ILogger& logger) noexcept {
  return stoker::api::create_with<stoker::api::Runtime>(logger);
}

namespace stoker {

void setDevice(nvinfer1::IRuntime& runtime, const char* device) noexcept {
  auto& self = static_cast<api::Runtime&>(runtime);
  api::attempt(self.log(), __func__, [&] { self.placement().device = api::text_or_empty(device); });
}

void setTarget(nvinfer1::IRuntime& runtime, const char* target) noexcept {
  auto& self = static_cast<api::Runtime&>(runtime);
  api::attempt(self.log(), __func__, [&] { self.placement().target = api::text_or_empty(target); });
}

void setRecompilation(nvinfer1::IRuntime& runtime, bool allowed) noexcept {
  static_cast<api::Runtime&>(runtime).placement().may_recompile = allowed;
}

const char* getMetadata(const nvinfer1::ICudaEngine& engine, const char* key) noexcept {
  const auto& self = static_cast<const api::Engine&>(engine);
  return api::guard(self.log(), __func__, nullptr, [&] {
    const auto& metadata = self.loaded()->metadata();
    const auto found = metadata.find(api::required(key, "the key"));
    return found == metadata.end() ? nullptr : found->second.c_str();
  });
}

const char* getMetadataKey(const nvinfer1::ICudaEngine& engine, int32_t index) noexcept {
  const auto& metadata = static_cast<const api::Engine&>(engine).loaded()->metadata();
  return index >= 0 && index < std::ssize(metadata) ? std::next(metadata.begin(), index)->first.c_str() : nullptr;
}

nvinfer1::ICudaEngine* load(nvinfer1::IRuntime& runtime, const nvinfer1::IHostMemory& file) noexcept {
  return static_cast<api::Runtime&>(runtime).load(__func__, [&] { return api::bytes_of(file); });
}

nvinfer1::ICudaEngine* loadFile(nvinfer1::IRuntime& runtime, const char* path) noexcept {
  return static_cast<api::Runtime&>(runtime).load(__func__,
                                                  [&] { return os::map_file(api::required(path, "the path")); });
}

nvinfer1::TensorIOMode getIOMode(const nvinfer1::ICudaEngine& engine, int32_t index) noexcept {
  const auto& self = static_cast<const api::Engine&>(engine);
  return api::guard(self.log(), __func__, nvinfer1::TensorIOMode::kNONE,
                    [&] { return api::mode_of(api::item_at(self.loaded()->ports(), index, "tensor")); });
}

}  // namespace stoker
