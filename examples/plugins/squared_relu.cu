// An IPluginV3: y = gain * max(x, 0)^2, in FP32 or FP16.
#include <NvInfer.h>
#include <cuda_fp16.h>

#include <cstring>
#include <new>

using namespace nvinfer1;

namespace {

constexpr const char* kName = "SquaredRelu";
constexpr const char* kVersion = "1";
constexpr int kThreads = 256;

template <class T>
__global__ void squared_relu(const T* x, T* y, int64_t count, float gain) {
  const int64_t k = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (k >= count) return;
  const float positive = fmaxf(static_cast<float>(x[k]), 0);
  y[k] = static_cast<T>(gain * positive * positive);
}

template <class T>
cudaError_t launch(const void* x, void* y, int64_t count, float gain, cudaStream_t stream) {
  if (count == 0) return cudaSuccess;
  squared_relu<<<(count + kThreads - 1) / kThreads, kThreads, 0, stream>>>(static_cast<const T*>(x), static_cast<T*>(y),
                                                                           count, gain);
  return cudaGetLastError();
}

class SquaredRelu final : public IPluginV3,
                          public IPluginV3OneCore,
                          public IPluginV3OneBuild,
                          public IPluginV3OneRuntime {
 public:
  explicit SquaredRelu(float gain) : gain_(gain) {}

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept override {
    if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
    if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
    return static_cast<IPluginV3OneCore*>(this);
  }
  IPluginV3* clone() noexcept override { return new (std::nothrow) SquaredRelu(gain_); }

  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return ""; }

  int32_t getNbOutputs() const noexcept override { return 1; }
  int32_t getOutputDataTypes(DataType* outputs, int32_t, const DataType* inputs, int32_t) const noexcept override {
    outputs[0] = inputs[0];
    return 0;
  }
  int32_t getOutputShapes(const DimsExprs* inputs, int32_t, const DimsExprs*, int32_t, DimsExprs* outputs, int32_t,
                          IExprBuilder&) noexcept override {
    outputs[0] = inputs[0];
    return 0;
  }
  bool supportsFormatCombination(int32_t pos, const DynamicPluginTensorDesc* all, int32_t, int32_t) noexcept override {
    const PluginTensorDesc& desc = all[pos].desc;
    return desc.format == TensorFormat::kLINEAR && (desc.type == DataType::kFLOAT || desc.type == DataType::kHALF);
  }
  int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                          int32_t) noexcept override {
    return 0;
  }

  IPluginV3* attachToContext(IPluginResourceContext*) noexcept override { return clone(); }
  int32_t onShapeChange(const PluginTensorDesc*, int32_t, const PluginTensorDesc*, int32_t) noexcept override {
    return 0;
  }
  int32_t enqueue(const PluginTensorDesc* in, const PluginTensorDesc*, const void* const* inputs, void* const* outputs,
                  void*, cudaStream_t stream) noexcept override {
    int64_t count = 1;
    for (int axis = 0; axis < in[0].dims.nbDims; ++axis) count *= in[0].dims.d[axis];
    return (in[0].type == DataType::kHALF ? launch<half> : launch<float>)(inputs[0], outputs[0], count, gain_, stream);
  }
  // It only launches a kernel on its stream, so it may be replayed from a CUDA graph.
  bool isCapturable() const noexcept override { return true; }
  const PluginFieldCollection* getFieldsToSerialize() noexcept override { return &fields_; }

 private:
  float gain_;
  PluginField field_{"gain", &gain_, PluginFieldType::kFLOAT32, 1};
  PluginFieldCollection fields_{1, &field_};
};

class SquaredReluCreator final : public IPluginCreatorV3One {
 public:
  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  const PluginFieldCollection* getFieldNames() noexcept override { return &names_; }

  IPluginV3* createPlugin(const char*, const PluginFieldCollection* fields, TensorRTPhase) noexcept override {
    float gain = 1;
    for (int k = 0; k < fields->nbFields; ++k)
      if (std::strcmp(fields->fields[k].name, "gain") == 0) gain = *static_cast<const float*>(fields->fields[k].data);
    return new (std::nothrow) SquaredRelu(gain);
  }

 private:
  PluginField gain_{"gain", nullptr, PluginFieldType::kFLOAT32, 1};
  PluginFieldCollection names_{1, &gain_};
};

}  // namespace

REGISTER_TENSORRT_PLUGIN(SquaredReluCreator);
