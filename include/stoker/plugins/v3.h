// The current generation of plugins. A call that returns int32_t returns 0 for success, unless it counts something.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/plugins/values.h"

namespace nvinfer1 {

class IErrorRecorder;
class IGpuAllocator;

enum class PluginCapabilityType : int32_t { kCORE = 0, kBUILD = 1, kRUNTIME = 2 };
enum class TensorRTPhase : int32_t { kBUILD = 0, kRUNTIME = 1 };

class IPluginCapability : public IVersionedInterface {};

class IPluginV3 : public IVersionedInterface {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"PLUGIN", 1, 0}; }

  /// The plugin as an IPluginV3OneCore, an IPluginV3OneBuild or an IPluginV3OneRuntime.
  virtual IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept = 0;
  /// The library deletes the clone.
  virtual IPluginV3* clone() noexcept = 0;
};

/// The names under which the plugin's creator is registered.
class IPluginV3OneCore : public IPluginCapability {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"PLUGIN_V3ONE_CORE", 1, 0}; }

  virtual const AsciiChar* getPluginName() const noexcept = 0;
  virtual const AsciiChar* getPluginVersion() const noexcept = 0;
  virtual const AsciiChar* getPluginNamespace() const noexcept = 0;
};

/// Asked during a build only. The engine file keeps the answers.
class IPluginV3OneBuild : public IPluginCapability {
 public:
  static constexpr int32_t kDEFAULT_FORMAT_COMBINATION_LIMIT = 100;

  InterfaceInfo getInterfaceInfo() const noexcept override { return {"PLUGIN_V3ONE_BUILD", 1, 0}; }

  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual int32_t getOutputDataTypes(DataType* outputTypes, int32_t nbOutputs, const DataType* inputTypes,
                                     int32_t nbInputs) const noexcept = 0;
  /// Each of `shapeInputs` holds the values of a shape input.
  virtual int32_t getOutputShapes(const DimsExprs* inputs, int32_t nbInputs, const DimsExprs* shapeInputs,
                                  int32_t nbShapeInputs, DimsExprs* outputs, int32_t nbOutputs,
                                  IExprBuilder& exprBuilder) noexcept = 0;
  /// Whether tensor `pos` may be as described, given those before it. The outputs follow the inputs.
  virtual bool supportsFormatCombination(int32_t pos, const DynamicPluginTensorDesc* inOut, int32_t nbInputs,
                                         int32_t nbOutputs) noexcept = 0;
  virtual int32_t configurePlugin(const DynamicPluginTensorDesc* in, int32_t nbInputs,
                                  const DynamicPluginTensorDesc* out, int32_t nbOutputs) noexcept = 0;
  virtual size_t getWorkspaceSize(const DynamicPluginTensorDesc* /*inputs*/, int32_t /*nbInputs*/,
                                  const DynamicPluginTensorDesc* /*outputs*/, int32_t /*nbOutputs*/) const noexcept {
    return 0;
  }

  /// The builder times the tactics, which are positive numbers, and keeps the fastest.
  virtual int32_t getNbTactics() noexcept { return 0; }
  virtual int32_t getValidTactics(int32_t* /*tactics*/, int32_t /*nbTactics*/) noexcept { return 0; }

  /// These three are not asked: timings are kept by the plugin's fields, and few combinations are ever tried.
  virtual const char* getTimingCacheID() noexcept { return nullptr; }
  virtual int32_t getFormatCombinationLimit() noexcept { return kDEFAULT_FORMAT_COMBINATION_LIMIT; }
  virtual const char* getMetadataString() noexcept { return nullptr; }
};

class IPluginV3OneBuildV2 : public IPluginV3OneBuild {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"PLUGIN_V3ONE_BUILD", 2, 0}; }

  /// The input that an output shares its memory with, or -1. A plugin that names one is refused.
  virtual int32_t getAliasedInput(int32_t /*outputIndex*/) noexcept { return -1; }
};

class IPluginResourceContext : stoker::Interface {
 public:
  /// Gives the memory of the engine's device.
  virtual IGpuAllocator* getGpuAllocator() const noexcept = 0;
  /// Null: a plugin fails through its result.
  virtual IErrorRecorder* getErrorRecorder() const noexcept = 0;

 protected:
  virtual ~IPluginResourceContext() = default;
};

class IPluginV3OneRuntime : public IPluginCapability {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"PLUGIN_V3ONE_RUNTIME", 1, 0}; }

  /// A clone for one execution context, which deletes it. `context` outlives it.
  virtual IPluginV3* attachToContext(IPluginResourceContext* context) noexcept = 0;
  /// 0 if the plugin has no tactics.
  virtual int32_t setTactic(int32_t /*tactic*/) noexcept { return 0; }
  /// Called before the first enqueue, and before any whose shapes differ from the last.
  virtual int32_t onShapeChange(const PluginTensorDesc* in, int32_t nbInputs, const PluginTensorDesc* out,
                                int32_t nbOutputs) noexcept = 0;
  /// On the CPU device the addresses are the host's, and the work must be complete on return. An extent that data
  /// decides is given as its upper bound.
  virtual int32_t enqueue(const PluginTensorDesc* inputDesc, const PluginTensorDesc* outputDesc,
                          const void* const* inputs, void* const* outputs, void* workspace,
                          cudaStream_t stream) noexcept = 0;
  /// Stoker's own. True lets it record enqueue into a CUDA graph and replay that in place of the call: for a plugin
  /// that only issues work to its stream, which depends on nothing but the arguments and the plugin's settings.
  virtual bool isCapturable() const noexcept { return false; }
  /// What the engine file keeps, and gives to the creator when it is loaded.
  virtual const PluginFieldCollection* getFieldsToSerialize() noexcept = 0;
};

class IPluginCreatorV3One : public IPluginCreatorInterface {
 public:
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"PLUGIN CREATOR_V3ONE", 1, 0}; }

  virtual const AsciiChar* getPluginName() const noexcept = 0;
  virtual const AsciiChar* getPluginVersion() const noexcept = 0;
  virtual const AsciiChar* getPluginNamespace() const noexcept = 0;
  /// The attributes that an ONNX node may have.
  virtual const PluginFieldCollection* getFieldNames() noexcept = 0;
  /// With kRUNTIME, the fields are those of getFieldsToSerialize. The caller deletes the plugin.
  virtual IPluginV3* createPlugin(const AsciiChar* name, const PluginFieldCollection* fc,
                                  TensorRTPhase phase) noexcept = 0;
};

}  // namespace nvinfer1
