// Loading an engine and running it.
//
// No call throws: one that fails logs the cause, returns null, false or an invalid value, and changes nothing.
// Objects are released with delete, in any order. On the CPU device, addresses are host pointers and streams are
// ignored.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/callbacks.h"
#include "stoker/types.h"

namespace nvinfer1 {

class ICudaEngine;

/// The shapes, addresses and memory of one run at a time. Give each thread its own.
///
/// A tensor that is both an input and an output is bound twice by setTensorAddress, and apart by the two calls that
/// name a direction.
class IExecutionContext : stoker::Interface {
 public:
  virtual ~IExecutionContext() = default;

  virtual const ICudaEngine& getEngine() const noexcept = 0;

  virtual bool setOptimizationProfileAsync(int32_t profileIndex, cudaStream_t stream) noexcept = 0;
  virtual int32_t getOptimizationProfile() const noexcept = 0;

  virtual bool setInputShape(const char* tensorName, const Dims& dims) noexcept = 0;
  virtual bool allInputDimensionsSpecified() const noexcept = 0;
  /// An extent is -1 while it depends on an input whose shape is not set. One that depends on data is -1 until a run.
  virtual Dims getTensorShape(const char* tensorName) const noexcept = 0;

  virtual bool setTensorAddress(const char* tensorName, void* data) noexcept = 0;
  virtual bool setInputTensorAddress(const char* tensorName, const void* data) noexcept = 0;
  virtual bool setOutputTensorAddress(const char* tensorName, void* data) noexcept = 0;
  virtual const void* getTensorAddress(const char* tensorName) const noexcept = 0;

  /// An output whose shape depends on data needs either an allocator, or a buffer of this many bytes. It is -1 if
  /// nothing bounds the output.
  virtual int64_t getMaxOutputSize(const char* tensorName) const noexcept = 0;
  /// Null removes it.
  virtual bool setOutputAllocator(const char* tensorName, IOutputAllocator* outputAllocator) noexcept = 0;
  virtual IOutputAllocator* getOutputAllocator(const char* tensorName) const noexcept = 0;

  /// Starts a run on the stream. It waits for the stream wherever data decides a shape or what runs next.
  virtual bool enqueueV3(cudaStream_t stream) noexcept = 0;
  /// Binds an address to each tensor, in getIOTensorName's order, then runs and waits.
  virtual bool executeV2(void* const* bindings) noexcept = 0;

  /// While a profiler is set, each run is timed step by step, and has finished when its call returns.
  virtual void setProfiler(IProfiler* profiler) noexcept = 0;
  virtual IProfiler* getProfiler() const noexcept = 0;
};

enum class LayerInformationFormat : int32_t { kONELINE = 0, kJSON = 1 };

/// Describes the steps that run at the first profile's optimum. A text lasts until the next call.
class IEngineInspector : stoker::Interface {
 public:
  virtual ~IEngineInspector() = default;

  virtual const char* getLayerInformation(int32_t layerIndex, LayerInformationFormat format) const noexcept = 0;
  virtual const char* getEngineInformation(LayerInformationFormat format) const noexcept = 0;
};

/// A loaded engine. It never changes, so threads may share it. Its texts keep their addresses while it lives.
class ICudaEngine : stoker::Interface {
 public:
  virtual ~ICudaEngine() = default;

  virtual IExecutionContext* createExecutionContext() noexcept = 0;
  virtual IEngineInspector* createEngineInspector() const noexcept = 0;
  virtual IHostMemory* serialize() const noexcept = 0;

  virtual const char* getName() const noexcept = 0;
  virtual int32_t getNbLayers() const noexcept = 0;
  /// The memory that each context allocates for the tensors between steps.
  virtual int64_t getDeviceMemorySizeV2() const noexcept = 0;
  std::size_t getDeviceMemorySize() const noexcept { return static_cast<std::size_t>(getDeviceMemorySizeV2()); }

  /// The inputs and then the outputs, with the model's names, order and types.
  virtual int32_t getNbIOTensors() const noexcept = 0;
  virtual const char* getIOTensorName(int32_t index) const noexcept = 0;
  /// kNONE, with no message, if there is no such tensor.
  virtual TensorIOMode getTensorIOMode(const char* tensorName) const noexcept = 0;
  virtual Dims getTensorShape(const char* tensorName) const noexcept = 0;
  virtual DataType getTensorDataType(const char* tensorName) const noexcept = 0;
  virtual TensorLocation getTensorLocation(const char* tensorName) const noexcept = 0;
  virtual TensorFormat getTensorFormat(const char* tensorName) const noexcept = 0;
  /// Such as "Row major linear FP32 format (kLINEAR)".
  virtual const char* getTensorFormatDesc(const char* tensorName) const noexcept = 0;

  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  /// Works for static inputs too.
  virtual Dims getProfileShape(const char* tensorName, int32_t profileIndex,
                               OptProfileSelector select) const noexcept = 0;
};

class IRuntime : stoker::Interface {
 public:
  virtual ~IRuntime() = default;

  /// The blob may be freed as soon as this returns.
  virtual ICudaEngine* deserializeCudaEngine(const void* blob, std::size_t size) noexcept = 0;
};

STOKER_API IRuntime* createInferRuntime(ILogger& logger) noexcept;

}  // namespace nvinfer1
