// Plugins that work on host memory, for the CPU device.
#pragma once

#include <NvInfer.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace host_plugins {

using namespace nvinfer1;

/// How often each call has been made, by its name; "alive" counts the instances.
inline std::map<std::string, int>& calls() {
  static std::map<std::string, int> counts;
  return counts;
}

struct Counted {
  Counted() { ++calls()["alive"]; }
  Counted(const Counted& /*other*/) : Counted() {}
  Counted& operator=(const Counted&) = default;
  ~Counted() { --calls()["alive"]; }
};

inline int64_t volume(const Dims& dims) {
  int64_t count = 1;
  for (int axis = 0; axis < dims.nbDims; ++axis) count *= dims.d[axis];
  return count;
}

template <class T>
T field(const PluginFieldCollection& fields, const std::string& name, T fallback) {
  for (int k = 0; k < fields.nbFields; ++k)
    if (fields.fields[k].name == name) std::memcpy(&fallback, fields.fields[k].data, sizeof fallback);
  return fallback;
}

/// What the plugins of the current generation share. One that was made for the runtime cannot build.
template <class Self>
class V3 : public IPluginV3, public IPluginV3OneCore, public IPluginV3OneBuild, public IPluginV3OneRuntime, Counted {
 public:
  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept override {
    if (type == PluginCapabilityType::kCORE) return static_cast<IPluginV3OneCore*>(this);
    if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
    return phase == TensorRTPhase::kBUILD ? static_cast<IPluginV3OneBuild*>(this) : nullptr;
  }
  IPluginV3* clone() noexcept override { return new Self(static_cast<Self&>(*this)); }
  IPluginV3* attachToContext(IPluginResourceContext* given) noexcept override {
    auto* copy = static_cast<Self*>(clone());
    copy->context = given;
    return copy;
  }
  const char* getPluginName() const noexcept override { return Self::kName; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                          int32_t) noexcept override {
    return 0;
  }
  int32_t onShapeChange(const PluginTensorDesc*, int32_t, const PluginTensorDesc*, int32_t) noexcept override {
    ++calls()["onShapeChange"];
    return 0;
  }
  const PluginFieldCollection* getFieldsToSerialize() noexcept override { return nullptr; }

  TensorRTPhase phase = TensorRTPhase::kBUILD;
  IPluginResourceContext* context = nullptr;
};

/// Repeats each FP32 row `times` times, or as often as its shape input says, through its workspace. Its second output
/// is how many times this instance has run. It fails on a negative first element.
class Repeat final : public V3<Repeat> {
 public:
  static constexpr const char* kName = "Repeat";

  explicit Repeat(int32_t times) : times_(times) {}
  explicit Repeat(const PluginFieldCollection& fields) : times_(field(fields, "times", 0)) {}

  int32_t getNbOutputs() const noexcept override { return 2; }
  int32_t getOutputDataTypes(DataType* outputs, int32_t, const DataType* inputs, int32_t) const noexcept override {
    outputs[0] = inputs[0];
    outputs[1] = DataType::kINT32;
    return 0;
  }
  int32_t getOutputShapes(const DimsExprs* inputs, int32_t, const DimsExprs* shapes, int32_t shape_count,
                          DimsExprs* outputs, int32_t, IExprBuilder& builder) noexcept override {
    const IDimensionExpr* times = shape_count > 0 ? shapes[0].d[0] : builder.constant(times_);
    outputs[0] = {2, {inputs[0].d[0], builder.operation(DimensionOperation::kPROD, *inputs[0].d[1], *times)}};
    outputs[1] = {};
    return inputs[0].nbDims == 2 ? 0 : 7;
  }
  bool supportsFormatCombination(int32_t pos, const DynamicPluginTensorDesc* all, int32_t, int32_t) noexcept override {
    return all[pos].desc.type == (pos == 2 ? DataType::kINT32 : DataType::kFLOAT);
  }
  size_t getWorkspaceSize(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc* outputs,
                          int32_t) const noexcept override {
    calls()["workspace"] = static_cast<int>(volume(outputs[0].max) * sizeof(float));
    return calls()["workspace"];
  }
  int32_t enqueue(const PluginTensorDesc* in, const PluginTensorDesc* out, const void* const* inputs,
                  void* const* outputs, void* workspace, cudaStream_t) noexcept override {
    const auto* x = static_cast<const float*>(inputs[0]);
    const int64_t width = in[0].dims.d[1];
    const int64_t wider = out[0].dims.d[1];
    for (int64_t k = 0; k < volume(out[0].dims); ++k)
      static_cast<float*>(workspace)[k] = x[k / wider * width + k % width];
    std::memcpy(outputs[0], workspace, volume(out[0].dims) * sizeof(float));
    *static_cast<int32_t*>(outputs[1]) = ++runs_;
    return x[0] < 0 ? 42 : 0;
  }

 private:
  int32_t times_;
  int32_t runs_ = 0;
};

/// Keeps the elements above a threshold, and says how many there are. Of its tactics, only the second works.
class Above final : public V3<Above> {
 public:
  static constexpr const char* kName = "Above";

  explicit Above(float threshold) : threshold_(threshold) {}
  explicit Above(const PluginFieldCollection& fields) : threshold_(field(fields, "threshold", 0.0F)) {}

  int32_t getNbOutputs() const noexcept override { return 2; }
  int32_t getOutputDataTypes(DataType* outputs, int32_t, const DataType*, int32_t) const noexcept override {
    outputs[0] = DataType::kFLOAT;
    outputs[1] = DataType::kINT64;
    return 0;
  }
  int32_t getOutputShapes(const DimsExprs* inputs, int32_t, const DimsExprs*, int32_t, DimsExprs* outputs, int32_t,
                          IExprBuilder& builder) noexcept override {
    outputs[0] = {1, {builder.declareSizeTensor(1, *inputs[0].d[0], *inputs[0].d[0])}};
    outputs[1] = {};
    return 0;
  }
  bool supportsFormatCombination(int32_t, const DynamicPluginTensorDesc* all, int32_t, int32_t) noexcept override {
    return all[0].desc.type == DataType::kFLOAT;
  }
  int32_t getNbTactics() noexcept override { return 2; }
  int32_t getValidTactics(int32_t* tactics, int32_t) noexcept override {
    tactics[0] = 5;
    tactics[1] = 9;
    return 0;
  }
  int32_t setTactic(int32_t tactic) noexcept override {
    calls()["tactic"] = tactic;
    return tactic == 5 ? 1 : 0;
  }
  int32_t enqueue(const PluginTensorDesc* in, const PluginTensorDesc*, const void* const* inputs, void* const* outputs,
                  void*, cudaStream_t) noexcept override {
    const int64_t count = volume(in[0].dims);
    IGpuAllocator& allocator = *context->getGpuAllocator();
    auto* kept = static_cast<float*>(allocator.allocate(count * sizeof(float), 64, 0));
    const auto* x = static_cast<const float*>(inputs[0]);
    float* end = std::copy_if(x, x + count, kept, [&](float value) { return value > threshold_; });
    std::copy(kept, end, static_cast<float*>(outputs[0]));
    *static_cast<int64_t*>(outputs[1]) = end - kept;
    return allocator.deallocate(kept) ? 0 : 1;
  }
  const PluginFieldCollection* getFieldsToSerialize() noexcept override {
    field_ = {"threshold", &threshold_, PluginFieldType::kFLOAT32, 1};
    fields_ = {1, &field_};
    return &fields_;
  }

 private:
  float threshold_;
  PluginField field_;
  PluginFieldCollection fields_;
};

template <class Plugin>
class V3Creator final : public IPluginCreatorV3One {
 public:
  const char* getPluginName() const noexcept override { return Plugin::kName; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  const PluginFieldCollection* getFieldNames() noexcept override { return &names_; }
  IPluginV3* createPlugin(const char*, const PluginFieldCollection* fields, TensorRTPhase phase) noexcept override {
    auto* plugin = new Plugin(*fields);
    plugin->phase = phase;
    return plugin;
  }

 private:
  std::vector<PluginField> fields_{{"times", nullptr, PluginFieldType::kINT32, 1},
                                   {"threshold", nullptr, PluginFieldType::kFLOAT32, 1}};
  PluginFieldCollection names_{2, fields_.data()};
};

/// What the plugins of the older generation share. Their state is a number from a field, and the width that they
/// learn when they are configured. They add the number to the sum of each row.
template <class Self, class Base>
class RowSum : public Base, Counted {
 public:
  struct State {
    float offset = 0;
    int64_t width = 0;
  };

  const char* getPluginType() const noexcept override { return Self::kName; }
  const char* getPluginVersion() const noexcept override { return "2"; }
  const char* getPluginNamespace() const noexcept override { return space_.c_str(); }
  void setPluginNamespace(const char* space) noexcept override { space_ = space; }
  int32_t getNbOutputs() const noexcept override { return 1; }
  DataType getOutputDataType(int32_t, const DataType* inputs, int32_t) const noexcept override { return inputs[0]; }
  int32_t initialize() noexcept override {
    ++calls()["initialize"];
    initialised_ = true;
    return 0;
  }
  void terminate() noexcept override { ++calls()["terminate"]; }
  void attachToContext(cudnnContext*, cublasContext*, IGpuAllocator*) noexcept override { ++calls()["attach"]; }
  void detachFromContext() noexcept override { ++calls()["detach"]; }
  size_t getSerializationSize() const noexcept override { return sizeof state; }
  void serialize(void* buffer) const noexcept override { std::memcpy(buffer, &state, sizeof state); }
  Base* clone() const noexcept override { return new Self(static_cast<const Self&>(*this)); }
  void destroy() noexcept override { delete this; }

  State state;

 protected:
  int32_t sum(int64_t rows, const void* input, void* output) const {
    for (int64_t row = 0; row < rows; ++row) {
      float total = state.offset;
      for (int64_t k = 0; k < state.width; ++k) total += static_cast<const float*>(input)[row * state.width + k];
      static_cast<float*>(output)[row] = total;
    }
    return initialised_ ? 0 : 1;
  }

 private:
  std::string space_;
  bool initialised_ = false;
};

class DynamicSum final : public RowSum<DynamicSum, IPluginV2DynamicExt> {
 public:
  static constexpr const char* kName = "DynamicSum";

  DimsExprs getOutputDimensions(int32_t, const DimsExprs* inputs, int32_t, IExprBuilder& builder) noexcept override {
    return {2, {inputs[0].d[0], builder.constant(1)}};
  }
  bool supportsFormatCombination(int32_t pos, const PluginTensorDesc* all, int32_t, int32_t) noexcept override {
    return all[pos].type == DataType::kFLOAT && all[pos].format == TensorFormat::kLINEAR;
  }
  void configurePlugin(const DynamicPluginTensorDesc* in, int32_t, const DynamicPluginTensorDesc*,
                       int32_t) noexcept override {
    state.width = in[0].desc.dims.d[1];
  }
  size_t getWorkspaceSize(const PluginTensorDesc*, int32_t, const PluginTensorDesc*, int32_t) const noexcept override {
    return 0;
  }
  int32_t enqueue(const PluginTensorDesc* in, const PluginTensorDesc*, const void* const* inputs, void* const* outputs,
                  void*, cudaStream_t) noexcept override {
    return sum(in[0].dims.d[0], inputs[0], outputs[0]);
  }
};

class BatchedSum final : public RowSum<BatchedSum, IPluginV2IOExt> {
 public:
  static constexpr const char* kName = "BatchedSum";

  Dims getOutputDimensions(int32_t, const Dims*, int32_t) noexcept override { return {1, {1}}; }
  bool supportsFormatCombination(int32_t pos, const PluginTensorDesc* all, int32_t, int32_t) const noexcept override {
    return all[pos].type == DataType::kFLOAT;
  }
  void configurePlugin(const PluginTensorDesc* in, int32_t, const PluginTensorDesc*, int32_t) noexcept override {
    state.width = volume(in[0].dims);
  }
  size_t getWorkspaceSize(int32_t) const noexcept override { return 0; }
  int32_t enqueue(int32_t batch, const void* const* inputs, void* const* outputs, void*,
                  cudaStream_t) noexcept override {
    return sum(batch, inputs[0], outputs[0]);
  }
};

template <class Plugin>
class V2Creator final : public IPluginCreator {
 public:
  const char* getPluginName() const noexcept override { return Plugin::kName; }
  const char* getPluginVersion() const noexcept override { return "2"; }
  const char* getPluginNamespace() const noexcept override { return space_.c_str(); }
  void setPluginNamespace(const char* space) noexcept override { space_ = space; }
  const PluginFieldCollection* getFieldNames() noexcept override { return &names_; }
  IPluginV2* createPlugin(const char*, const PluginFieldCollection* fields) noexcept override {
    auto* plugin = new Plugin;
    plugin->state.offset = field(*fields, "offset", 0.0F);
    return plugin;
  }
  IPluginV2* deserializePlugin(const char*, const void* data, size_t size) noexcept override {
    auto* plugin = new Plugin;
    std::memcpy(static_cast<void*>(&plugin->state), data, size);
    return plugin;
  }

 private:
  std::string space_;
  PluginField offset_{"offset", nullptr, PluginFieldType::kFLOAT32, 1};
  PluginFieldCollection names_{1, &offset_};
};

}  // namespace host_plugins
