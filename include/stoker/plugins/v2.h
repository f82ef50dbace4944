// The older generation of plugins. A call that returns a status returns 0 for success.
#pragma once

#include <cstddef>
#include <cstdint>

#include "NvInferVersion.h"
#include "stoker/plugins/values.h"

struct cudnnContext;
struct cublasContext;

namespace nvinfer1 {

class IGpuAllocator;

/// Which class a plugin derives from: the top byte of its getTensorRTVersion.
enum class PluginVersion : uint8_t { kV2 = 0, kV2_EXT = 1, kV2_IOEXT = 2, kV2_DYNAMICEXT = 3 };

/// A plugin for fixed shapes, which it sees without their first axis: that is its batch.
class IPluginV2 {
 public:
  virtual int32_t getTensorRTVersion() const noexcept { return tagged(PluginVersion::kV2); }

  /// The names under which the plugin's creator is registered.
  virtual const AsciiChar* getPluginType() const noexcept = 0;
  virtual const AsciiChar* getPluginVersion() const noexcept = 0;
  virtual const AsciiChar* getPluginNamespace() const noexcept = 0;
  virtual void setPluginNamespace(const AsciiChar* pluginNamespace) noexcept = 0;

  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual Dims getOutputDimensions(int32_t index, const Dims* inputs, int32_t nbInputDims) noexcept = 0;
  virtual bool supportsFormat(DataType type, PluginFormat format) const noexcept = 0;
  virtual void configureWithFormat(const Dims* inputDims, int32_t nbInputs, const Dims* outputDims, int32_t nbOutputs,
                                   DataType type, PluginFormat format, int32_t maxBatchSize) noexcept = 0;
  virtual size_t getWorkspaceSize(int32_t maxBatchSize) const noexcept = 0;

  /// An engine initialises one instance when it is loaded and terminates it at its end. Contexts run its clones.
  virtual int32_t initialize() noexcept = 0;
  virtual void terminate() noexcept = 0;
  /// On the CPU device the addresses are the host's, and the work must be complete on return.
  virtual int32_t enqueue(int32_t batchSize, const void* const* inputs, void* const* outputs, void* workspace,
                          cudaStream_t stream) noexcept = 0;
  /// Stoker's own. True lets it record enqueue into a CUDA graph and replay that in place of the call: for a plugin
  /// that only issues work to its stream, which depends on nothing but the arguments and the plugin's settings.
  virtual bool isCapturable() const noexcept { return false; }

  /// What the engine file keeps, and gives to deserializePlugin when it is loaded.
  virtual size_t getSerializationSize() const noexcept = 0;
  virtual void serialize(void* buffer) const noexcept = 0;

  virtual IPluginV2* clone() const noexcept = 0;
  virtual void destroy() noexcept = 0;

 protected:
  virtual ~IPluginV2() = default;

  static int32_t tagged(PluginVersion version) noexcept {
    return static_cast<int32_t>(version) << 24 | static_cast<int32_t>(NV_TENSORRT_VERSION);
  }
};

/// Adds outputs of other types than the inputs'.
class IPluginV2Ext : public IPluginV2 {
 public:
  ~IPluginV2Ext() override = default;

  IPluginV2Ext* clone() const noexcept override = 0;
  virtual DataType getOutputDataType(int32_t index, const DataType* inputTypes, int32_t nbInputs) const noexcept = 0;
  virtual void configurePlugin(const Dims* inputDims, int32_t nbInputs, const Dims* outputDims, int32_t nbOutputs,
                               const DataType* inputTypes, const DataType* outputTypes, const bool* inputIsBroadcast,
                               const bool* outputIsBroadcast, PluginFormat floatFormat,
                               int32_t maxBatchSize) noexcept = 0;
  /// The handles of cuDNN and cuBLAS are null.
  virtual void attachToContext(cudnnContext* /*cudnn*/, cublasContext* /*cublas*/,
                               IGpuAllocator* /*allocator*/) noexcept {}
  virtual void detachFromContext() noexcept {}

  /// These two are not asked: nothing is broadcast across a batch.
  virtual bool isOutputBroadcastAcrossBatch(int32_t /*outputIndex*/, const bool* /*inputIsBroadcasted*/,
                                            int32_t /*nbInputs*/) const noexcept {
    return false;
  }
  virtual bool canBroadcastInputAcrossBatch(int32_t /*inputIndex*/) const noexcept { return false; }

 protected:
  int32_t getTensorRTVersion() const noexcept override { return tagged(PluginVersion::kV2_EXT); }
  void configureWithFormat(const Dims*, int32_t, const Dims*, int32_t, DataType, PluginFormat,
                           int32_t) noexcept override {}
};

/// Adds a type for each tensor.
class IPluginV2IOExt : public IPluginV2Ext {
 public:
  /// Whether tensor `pos` may be as described, given those before it. The outputs follow the inputs.
  virtual bool supportsFormatCombination(int32_t pos, const PluginTensorDesc* inOut, int32_t nbInputs,
                                         int32_t nbOutputs) const noexcept = 0;
  virtual void configurePlugin(const PluginTensorDesc* in, int32_t nbInput, const PluginTensorDesc* out,
                               int32_t nbOutput) noexcept = 0;

 protected:
  int32_t getTensorRTVersion() const noexcept override { return tagged(PluginVersion::kV2_IOEXT); }

 private:
  bool supportsFormat(DataType, PluginFormat) const noexcept final { return false; }
  void configurePlugin(const Dims*, int32_t, const Dims*, int32_t, const DataType*, const DataType*, const bool*,
                       const bool*, PluginFormat, int32_t) noexcept final {}
};

/// Adds dynamic shapes, which it sees whole.
class IPluginV2DynamicExt : public IPluginV2Ext {
 public:
  static constexpr int32_t kFORMAT_COMBINATION_LIMIT = 100;

  IPluginV2DynamicExt* clone() const noexcept override = 0;
  virtual DimsExprs getOutputDimensions(int32_t outputIndex, const DimsExprs* inputs, int32_t nbInputs,
                                        IExprBuilder& exprBuilder) noexcept = 0;
  /// Whether tensor `pos` may be as described, given those before it. The outputs follow the inputs.
  virtual bool supportsFormatCombination(int32_t pos, const PluginTensorDesc* inOut, int32_t nbInputs,
                                         int32_t nbOutputs) noexcept = 0;
  /// Called with the range of shapes before initialize, and with the shapes themselves whenever they change.
  virtual void configurePlugin(const DynamicPluginTensorDesc* in, int32_t nbInputs, const DynamicPluginTensorDesc* out,
                               int32_t nbOutputs) noexcept = 0;
  /// Asked of the greatest shapes.
  virtual size_t getWorkspaceSize(const PluginTensorDesc* inputs, int32_t nbInputs, const PluginTensorDesc* outputs,
                                  int32_t nbOutputs) const noexcept = 0;
  virtual int32_t enqueue(const PluginTensorDesc* inputDesc, const PluginTensorDesc* outputDesc,
                          const void* const* inputs, void* const* outputs, void* workspace,
                          cudaStream_t stream) noexcept = 0;

 protected:
  int32_t getTensorRTVersion() const noexcept override { return tagged(PluginVersion::kV2_DYNAMICEXT); }

 private:
  Dims getOutputDimensions(int32_t, const Dims*, int32_t) noexcept override { return {-1, {}}; }
  bool supportsFormat(DataType, PluginFormat) const noexcept override { return false; }
  void configurePlugin(const Dims*, int32_t, const Dims*, int32_t, const DataType*, const DataType*, const bool*,
                       const bool*, PluginFormat, int32_t) noexcept override {}
  size_t getWorkspaceSize(int32_t) const noexcept override { return 0; }
  int32_t enqueue(int32_t, const void* const*, void* const*, void*, cudaStream_t) noexcept override { return 1; }
};

class IPluginCreator : public IPluginCreatorInterface {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"PLUGIN CREATOR_V1", 1, 0}; }

  virtual const AsciiChar* getPluginName() const noexcept = 0;
  virtual const AsciiChar* getPluginVersion() const noexcept = 0;
  virtual const AsciiChar* getPluginNamespace() const noexcept = 0;
  virtual void setPluginNamespace(const AsciiChar* pluginNamespace) noexcept = 0;
  /// The attributes that an ONNX node may have.
  virtual const PluginFieldCollection* getFieldNames() noexcept = 0;
  /// The caller of either destroys the plugin.
  virtual IPluginV2* createPlugin(const AsciiChar* name, const PluginFieldCollection* fc) noexcept = 0;
  virtual IPluginV2* deserializePlugin(const AsciiChar* name, const void* serialData, size_t serialLength) noexcept = 0;
};

}  // namespace nvinfer1
