// Loading an engine and running it.
//
// No call throws: one that fails logs the cause, returns null, false or an invalid value, and changes nothing.
// Objects are released with delete, in any order. On the CPU device, addresses are host pointers and streams are
// ignored.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/callbacks.h"
#include "stoker/legacy.h"
#include "stoker/plugins/registry.h"
#include "stoker/types.h"

namespace stoker {

/// An object whose errors can go to a recorder as well as to the logger.
class Recorded : Interface {
 public:
  /// Null removes it.
  virtual void setErrorRecorder(nvinfer1::IErrorRecorder* recorder) noexcept = 0;
  virtual nvinfer1::IErrorRecorder* getErrorRecorder() const noexcept = 0;

 protected:
  ~Recorded() = default;
};

}  // namespace stoker

namespace nvinfer1 {

class ICudaEngine;

/// Bytes that the library made, such as an engine file. They live until this is deleted.
class IHostMemory : stoker::Interface, public stoker::legacy::Destroyable<IHostMemory> {
 public:
  virtual ~IHostMemory() = default;

  virtual void* data() const noexcept = 0;
  virtual std::size_t size() const noexcept = 0;
  virtual DataType type() const noexcept = 0;
};

/// How much an inspector's JSON says of each layer: its name, nothing, or all.
enum class ProfilingVerbosity : int32_t { kLAYER_NAMES_ONLY = 0, kNONE = 1, kDETAILED = 2 };
/// Only kSTANDARD can be built.
enum class EngineCapability : int32_t { kSTANDARD = 0, kSAFETY = 1, kDLA_STANDALONE = 2 };

/// Where a context's memory for the tensors between steps comes from.
enum class ExecutionContextAllocationStrategy : int32_t {
  kSTATIC = 0,             ///< It allocates enough for every profile, once.
  kON_PROFILE_CHANGE = 1,  ///< It allocates enough for the current profile.
  kUSER_MANAGED = 2,       ///< From setDeviceMemoryV2.
};

/// The shapes, addresses and memory of one run at a time. Give each thread its own.
///
/// A tensor that is both an input and an output is bound twice by setTensorAddress, and apart by the two calls that
/// name a direction.
class IExecutionContext : public stoker::Recorded,
                          public stoker::Watched,
                          public stoker::legacy::Context<IExecutionContext> {
 public:
  virtual ~IExecutionContext() = default;

  virtual const ICudaEngine& getEngine() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual const char* getName() const noexcept = 0;

  virtual bool setOptimizationProfileAsync(int32_t profileIndex, cudaStream_t stream) noexcept = 0;
  virtual int32_t getOptimizationProfile() const noexcept = 0;

  virtual bool setInputShape(const char* tensorName, const Dims& dims) noexcept = 0;
  virtual bool allInputDimensionsSpecified() const noexcept = 0;
  /// Whether each shape input has an address.
  virtual bool allInputShapesSpecified() const noexcept = 0;
  /// Checks that the inputs' shapes agree. Returns how many inputs still lack a shape, or shape inputs an address, and
  /// gives the names of the first `nbMaxNames`; or -1.
  virtual int32_t inferShapes(int32_t nbMaxNames, const char** tensorNames) noexcept = 0;
  /// An extent is -1 while it depends on an input whose shape is not set. One that depends on data is -1 until a run.
  virtual Dims getTensorShape(const char* tensorName) const noexcept = 0;
  /// In elements; -1 where an extent that is not known decides it.
  virtual Dims getTensorStrides(const char* tensorName) const noexcept = 0;

  virtual bool setTensorAddress(const char* tensorName, void* data) noexcept = 0;
  virtual bool setInputTensorAddress(const char* tensorName, const void* data) noexcept = 0;
  virtual bool setOutputTensorAddress(const char* tensorName, void* data) noexcept = 0;
  /// Stoker's own: one for each tensor, in getIOTensorName's order.
  virtual bool setTensorAddresses(void* const* addresses) noexcept = 0;
  virtual const void* getTensorAddress(const char* tensorName) const noexcept = 0;
  virtual void* getOutputTensorAddress(const char* tensorName) const noexcept = 0;

  /// An output whose shape depends on data needs either an allocator, or a buffer of this many bytes. It is -1 if
  /// nothing bounds the output.
  virtual int64_t getMaxOutputSize(const char* tensorName) const noexcept = 0;
  /// Null removes it.
  virtual bool setOutputAllocator(const char* tensorName, IOutputAllocator* outputAllocator) noexcept = 0;
  virtual IOutputAllocator* getOutputAllocator(const char* tensorName) const noexcept = 0;

  /// Gives memory, aligned to 256 bytes, for the tensors between steps. Contexts that never run at once may share it.
  /// A run fails if it has less than updateDeviceMemorySizeForShapes returns.
  virtual void setDeviceMemoryV2(void* memory, int64_t size) noexcept = 0;
  /// Unchecked: at each run the memory must have the bytes that updateDeviceMemorySizeForShapes returns.
  virtual void setDeviceMemory(void* memory) noexcept = 0;
  /// The bytes that a run with the current shapes needs.
  virtual std::size_t updateDeviceMemorySizeForShapes() noexcept = 0;

  /// Starts a run on the stream. It waits for the stream wherever data decides a shape or what runs next.
  virtual bool enqueueV3(cudaStream_t stream) noexcept = 0;
  /// Binds an address to each tensor, in getIOTensorName's order, then runs and waits.
  virtual bool executeV2(void* const* bindings) noexcept = 0;
  /// An event that each run records once its inputs may be overwritten, which is at its end. Null removes it.
  virtual bool setInputConsumedEvent(cudaEvent_t event) noexcept = 0;
  virtual cudaEvent_t getInputConsumedEvent() const noexcept = 0;
  /// Whether each run is waited for, so that a fault shows in the call that caused it.
  virtual void setDebugSync(bool sync) noexcept = 0;
  virtual bool getDebugSync() const noexcept = 0;

  /// While a profiler is set, each run is timed step by step, and has finished when its call returns.
  virtual void setProfiler(IProfiler* profiler) noexcept = 0;
  virtual IProfiler* getProfiler() const noexcept = 0;
  /// If false, the profiler hears of the latest run only when reportToProfiler is called.
  virtual void setEnqueueEmitsProfile(bool enqueueEmitsProfile) noexcept = 0;
  virtual bool getEnqueueEmitsProfile() const noexcept = 0;
  virtual bool reportToProfiler() const noexcept = 0;
};

enum class LayerInformationFormat : int32_t { kONELINE = 0, kJSON = 1 };

/// Describes an engine's steps. A text lasts until the next call.
class IEngineInspector : public stoker::Recorded {
 public:
  virtual ~IEngineInspector() = default;

  /// The steps are those of the context's profile and shapes; without one, those of the first profile's optimum.
  virtual bool setExecutionContext(const IExecutionContext* context) noexcept = 0;
  virtual const IExecutionContext* getExecutionContext() const noexcept = 0;

  virtual const char* getLayerInformation(int32_t layerIndex, LayerInformationFormat format) const noexcept = 0;
  virtual const char* getEngineInformation(LayerInformationFormat format) const noexcept = 0;
};

/// A loaded engine. Only a refit changes it, so threads may share it. Its texts keep their addresses while it lives.
class ICudaEngine : public stoker::Recorded, public stoker::legacy::Engine<ICudaEngine> {
 public:
  virtual ~ICudaEngine() = default;

  virtual IExecutionContext* createExecutionContext(
      ExecutionContextAllocationStrategy strategy = ExecutionContextAllocationStrategy::kSTATIC) noexcept = 0;
  IExecutionContext* createExecutionContextWithoutDeviceMemory() noexcept {
    return createExecutionContext(ExecutionContextAllocationStrategy::kUSER_MANAGED);
  }
  virtual IEngineInspector* createEngineInspector() const noexcept = 0;
  virtual IHostMemory* serialize() const noexcept = 0;

  virtual const char* getName() const noexcept = 0;
  virtual int32_t getNbLayers() const noexcept = 0;
  virtual bool isRefittable() const noexcept = 0;
  virtual ProfilingVerbosity getProfilingVerbosity() const noexcept = 0;
  EngineCapability getEngineCapability() const noexcept { return EngineCapability::kSTANDARD; }
  int32_t getNbAuxStreams() const noexcept { return 0; }

  /// The memory that a context needs for the tensors between steps.
  virtual int64_t getDeviceMemorySizeV2() const noexcept = 0;
  std::size_t getDeviceMemorySize() const noexcept { return static_cast<std::size_t>(getDeviceMemorySizeV2()); }
  virtual int64_t getDeviceMemorySizeForProfileV2(int32_t profileIndex) const noexcept = 0;
  std::size_t getDeviceMemorySizeForProfile(int32_t profileIndex) const noexcept {
    return static_cast<std::size_t>(getDeviceMemorySizeForProfileV2(profileIndex));
  }

  /// The inputs and then the outputs, with the model's names, order and types.
  virtual int32_t getNbIOTensors() const noexcept = 0;
  virtual const char* getIOTensorName(int32_t index) const noexcept = 0;
  /// kNONE, with no message, if there is no such tensor.
  virtual TensorIOMode getTensorIOMode(const char* tensorName) const noexcept = 0;
  virtual Dims getTensorShape(const char* tensorName) const noexcept = 0;
  virtual DataType getTensorDataType(const char* tensorName) const noexcept = 0;
  /// kHOST for a shape input, whose address is a host pointer. It is read whenever an output's shape is needed.
  virtual TensorLocation getTensorLocation(const char* tensorName) const noexcept = 0;
  /// Whether it is a shape input: one that the profiles give values.
  virtual bool isShapeInferenceIO(const char* tensorName) const noexcept = 0;
  /// The input whose memory this output shares. Null if there is none.
  virtual const char* getAliasedInputTensor(const char* tensorName) const noexcept = 0;

  /// kLINEAR, in every profile.
  virtual TensorFormat getTensorFormat(const char* tensorName, int32_t profileIndex = 0) const noexcept = 0;
  /// Such as "Row major linear FP32 format (kLINEAR)".
  virtual const char* getTensorFormatDesc(const char* tensorName, int32_t profileIndex = 0) const noexcept = 0;
  /// -1, as no axis is split into vectors.
  virtual int32_t getTensorVectorizedDim(const char* tensorName, int32_t profileIndex = 0) const noexcept = 0;
  /// 1.
  virtual int32_t getTensorComponentsPerElement(const char* tensorName, int32_t profileIndex = 0) const noexcept = 0;
  /// The size of the element type.
  virtual int32_t getTensorBytesPerComponent(const char* tensorName, int32_t profileIndex = 0) const noexcept = 0;

  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  /// Works for static inputs too.
  virtual Dims getProfileShape(const char* tensorName, int32_t profileIndex,
                               OptProfileSelector select) const noexcept = 0;
  /// The bounds of a shape input's elements. They last as long as the engine.
  virtual const int32_t* getProfileTensorValues(const char* tensorName, int32_t profileIndex,
                                                OptProfileSelector select) const noexcept = 0;
  virtual const int64_t* getProfileTensorValuesV2(const char* tensorName, int32_t profileIndex,
                                                  OptProfileSelector select) const noexcept = 0;
};

class IRuntime : public stoker::Recorded, public stoker::legacy::Destroyable<IRuntime> {
 public:
  virtual ~IRuntime() = default;

  /// The one registry of the process.
  IPluginRegistry& getPluginRegistry() noexcept { return *::getPluginRegistry(); }

  /// The blob may be freed as soon as this returns.
  virtual ICudaEngine* deserializeCudaEngine(const void* blob, std::size_t size) noexcept = 0;

  /// For the engines that are loaded from now on, and their contexts. Null restores the default.
  virtual void setGpuAllocator(IGpuAllocator* allocator) noexcept = 0;
  /// A cap on the threads of a load. The default is all that the process may use.
  virtual bool setMaxThreads(int32_t maxThreads) noexcept = 0;
  virtual int32_t getMaxThreads() const noexcept = 0;
  /// Null once it has been destroyed.
  virtual ILogger* getLogger() const noexcept = 0;

  /// An engine never holds host code, so this only permits.
  virtual void setEngineHostCodeAllowed(bool allowed) noexcept = 0;
  virtual bool getEngineHostCodeAllowed() const noexcept = 0;

  /// There is no DLA, so any core but -1 is an error.
  virtual void setDLACore(int32_t dlaCore) noexcept = 0;
  int32_t getDLACore() const noexcept { return -1; }
  int32_t getNbDLACores() const noexcept { return 0; }
};

STOKER_API IRuntime* createInferRuntime(ILogger& logger) noexcept;

}  // namespace nvinfer1
