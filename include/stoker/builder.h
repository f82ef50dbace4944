// Turning a network into an engine. Calls fail, and objects are released, as runtime.h says.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/calibration.h"
#include "stoker/callbacks.h"
#include "stoker/network.h"
#include "stoker/runtime.h"
#include "stoker/types.h"

namespace nvinfer1 {

/// Bit positions. A build refuses, by name, a flag that it cannot honour.
enum class BuilderFlag : int32_t {
  kFP16 = 0,
  kINT8 = 1,
  kDEBUG = 2,
  kGPU_FALLBACK = 3,
  kREFIT = 4,
  kDISABLE_TIMING_CACHE = 5,
  kTF32 = 6,  ///< Set by default.
  kSPARSE_WEIGHTS = 7,
  kSAFETY_SCOPE = 8,
  kOBEY_PRECISION_CONSTRAINTS = 9,
  kPREFER_PRECISION_CONSTRAINTS = 10,
  kDIRECT_IO = 11,
  kREJECT_EMPTY_ALGORITHMS = 12,
  kVERSION_COMPATIBLE = 13,
  kEXCLUDE_LEAN_RUNTIME = 14,
  kFP8 = 15,
  kERROR_ON_TIMING_CACHE_MISS = 16,
  kBF16 = 17,
  kDISABLE_COMPILATION_CACHE = 18,
  kSTRIP_PLAN = 19,
  kREFIT_IDENTICAL = 20,
  kWEIGHT_STREAMING = 21,
  kINT4 = 22,
  kREFIT_INDIVIDUAL = 23,
  kSTRICT_NANS = 24,
  kMONITOR_MEMORY = 25,
  kFP4 = 26,
  kEDITABLE_TIMING_CACHE = 27,
  kDISTRIBUTIVE_INDEPENDENCE = 28,
};
using BuilderFlags = uint32_t;

/// Only kWORKSPACE has a limit to set.
enum class MemoryPoolType : int32_t {
  kWORKSPACE = 0,
  kDLA_MANAGED_SRAM = 1,
  kDLA_LOCAL_DRAM = 2,
  kDLA_GLOBAL_DRAM = 3,
  kTACTIC_DRAM = 4,
  kTACTIC_SHARED_MEMORY = 5,
};

/// Bit positions. All are set by default. Stoker has tactics from kCUBLAS_LT and kCUDNN, and none from the others.
enum class TacticSource : int32_t {
  kCUBLAS = 0,
  kCUBLAS_LT = 1,
  kCUDNN = 2,
  kEDGE_MASK_CONVOLUTIONS = 3,
  kJIT_CONVOLUTIONS = 4,
};
using TacticSources = uint32_t;

/// There is no DLA, and a build for it is refused.
enum class DeviceType : int32_t { kGPU = 0, kDLA = 1 };
/// Every engine opens on every GPU, whatever the level: on another architecture it is compiled again.
enum class HardwareCompatibilityLevel : int32_t { kNONE = 0, kAMPERE_PLUS = 1, kSAME_COMPUTE_CAPABILITY = 2 };
/// Each only permits something, so none has an effect.
enum class PreviewFeature : int32_t {
  kPROFILE_SHARING_0806 = 0,
  kALIASED_PLUGIN_IO_10_03 = 1,
  kRUNTIME_ACTIVATION_RESIZE_10_10 = 2,
};

/// The fastest tactics that builds have found, and their compiled kernels. Builds on several threads may share one.
/// An answer serves only the kind of GPU, the release and the build options that it was found with.
class ITimingCache : stoker::Interface {
 public:
  virtual ~ITimingCache() = default;

  virtual IHostMemory* serialize() const noexcept = 0;
  /// Adds the answers that this one lacks. Those of different GPUs are kept apart, so there is never a mismatch.
  virtual bool combine(const ITimingCache& inputCache, bool ignoreMismatch) noexcept = 0;
  virtual bool reset() noexcept = 0;
};

/// The shapes that an engine accepts for its dynamic inputs, and those that it is tuned for. Its builder owns it.
class IOptimizationProfile : stoker::Interface {
 public:
  virtual bool setDimensions(const char* inputName, OptProfileSelector select, const Dims& dims) noexcept = 0;
  virtual Dims getDimensions(const char* inputName, OptProfileSelector select) const noexcept = 0;
  /// Whether each input that it names has all three shapes, of one rank and in order.
  virtual bool isValid() const noexcept = 0;

  /// Bounds the elements of an INT32 or INT64 input, which makes it a shape input: it then lies on the host, and the
  /// shapes that it decides are known before a run. Every profile must give values to the same inputs.
  virtual bool setShapeValues(const char* inputName, OptProfileSelector select, const int32_t* values,
                              int32_t nbValues) noexcept = 0;
  virtual bool setShapeValuesV2(const char* inputName, OptProfileSelector select, const int64_t* values,
                                int32_t nbValues) noexcept = 0;
  /// -1 if the input has none.
  virtual int32_t getNbShapeValues(const char* inputName) const noexcept = 0;
  /// Null if they are not set. They last until they are set again.
  virtual const int32_t* getShapeValues(const char* inputName, OptProfileSelector select) const noexcept = 0;
  virtual const int64_t* getShapeValuesV2(const char* inputName, OptProfileSelector select) const noexcept = 0;

 protected:
  ~IOptimizationProfile() = default;
};

class IBuilderConfig : stoker::Interface, public stoker::legacy::Config<IBuilderConfig> {
 public:
  virtual ~IBuilderConfig() = default;

  virtual void setFlags(BuilderFlags builderFlags) noexcept = 0;
  virtual BuilderFlags getFlags() const noexcept = 0;
  void setFlag(BuilderFlag flag) noexcept { setFlags(getFlags() | bit(flag)); }
  void clearFlag(BuilderFlag flag) noexcept { setFlags(getFlags() & ~bit(flag)); }
  bool getFlag(BuilderFlag flag) const noexcept { return (getFlags() & bit(flag)) != 0; }

  /// A cap on the scratch memory of any one tactic. Only what the chosen tactics need is allocated.
  virtual void setMemoryPoolLimit(MemoryPoolType pool, std::size_t poolSize) noexcept = 0;
  virtual std::size_t getMemoryPoolLimit(MemoryPoolType pool) const noexcept = 0;

  /// Returns the profile's index, or -1.
  virtual int32_t addOptimizationProfile(const IOptimizationProfile* profile) noexcept = 0;
  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;

  /// Level 0 times nothing, and each level up to 5 times more tactics. The default is 3.
  virtual void setBuilderOptimizationLevel(int32_t level) noexcept = 0;
  virtual int32_t getBuilderOptimizationLevel() const noexcept = 0;

  virtual bool setTacticSources(TacticSources tacticSources) noexcept = 0;
  virtual TacticSources getTacticSources() const noexcept = 0;

  /// From what ITimingCache::serialize gave, or from no bytes. One that is damaged, or is not Stoker's, gives an empty
  /// cache and a warning.
  virtual ITimingCache* createTimingCache(const void* blob, std::size_t size) const noexcept = 0;
  /// Builds take answers from the cache, and add their own to it.
  virtual bool setTimingCache(const ITimingCache& cache, bool ignoreMismatch) noexcept = 0;
  /// Null until one is set. The configuration keeps it alive.
  virtual const ITimingCache* getTimingCache() const noexcept = 0;

  virtual void setProfilingVerbosity(ProfilingVerbosity verbosity) noexcept = 0;
  virtual ProfilingVerbosity getProfilingVerbosity() const noexcept = 0;

  virtual void setProgressMonitor(IProgressMonitor* monitor) noexcept = 0;
  virtual IProgressMonitor* getProgressMonitor() const noexcept = 0;

  /// The calibrator must live through the builds that use it. It is heard only if kINT8 or kFP8 is set.
  virtual void setInt8Calibrator(IInt8Calibrator* calibrator) noexcept = 0;
  virtual IInt8Calibrator* getInt8Calibrator() const noexcept = 0;
  /// Its optimum shapes are those of the calibrator's batches. The default is the first profile.
  virtual bool setCalibrationProfile(const IOptimizationProfile* profile) noexcept = 0;
  virtual const IOptimizationProfile* getCalibrationProfile() noexcept = 0;

  virtual void setQuantizationFlags(QuantizationFlags flags) noexcept = 0;
  virtual QuantizationFlags getQuantizationFlags() const noexcept = 0;
  void setQuantizationFlag(QuantizationFlag flag) noexcept { setQuantizationFlags(getQuantizationFlags() | bit(flag)); }
  void clearQuantizationFlag(QuantizationFlag flag) noexcept {
    setQuantizationFlags(getQuantizationFlags() & ~bit(flag));
  }
  bool getQuantizationFlag(QuantizationFlag flag) const noexcept { return (getQuantizationFlags() & bit(flag)) != 0; }

  // A build refuses any but the default of these.
  virtual void setDefaultDeviceType(DeviceType deviceType) noexcept = 0;
  virtual DeviceType getDefaultDeviceType() const noexcept = 0;
  virtual void setDLACore(int32_t dlaCore) noexcept = 0;
  virtual int32_t getDLACore() const noexcept = 0;
  virtual void setEngineCapability(EngineCapability capability) noexcept = 0;
  virtual EngineCapability getEngineCapability() const noexcept = 0;

  // These are kept, and change nothing: tactics are timed on the builder's own stream until their times are steady, and
  // an engine uses no stream but its caller's.
  virtual void setProfileStream(cudaStream_t stream) noexcept = 0;
  virtual cudaStream_t getProfileStream() const noexcept = 0;
  virtual void setAvgTimingIterations(int32_t avgTiming) noexcept = 0;
  virtual int32_t getAvgTimingIterations() const noexcept = 0;
  virtual void setMaxAuxStreams(int32_t nbStreams) noexcept = 0;
  virtual int32_t getMaxAuxStreams() const noexcept = 0;
  virtual void setHardwareCompatibilityLevel(HardwareCompatibilityLevel level) noexcept = 0;
  virtual HardwareCompatibilityLevel getHardwareCompatibilityLevel() const noexcept = 0;
  virtual void setPreviewFeature(PreviewFeature feature, bool enable) noexcept = 0;
  virtual bool getPreviewFeature(PreviewFeature feature) const noexcept = 0;

 private:
  template <class Flag>
  static uint32_t bit(Flag flag) noexcept {
    return 1U << static_cast<uint32_t>(flag);
  }
};

/// Bit positions. Batches are always explicit. A strongly typed network refuses the flags
/// and rules of precision.
enum class NetworkDefinitionCreationFlag : int32_t { kEXPLICIT_BATCH = 0, kSTRONGLY_TYPED = 1 };
using NetworkDefinitionCreationFlags = uint32_t;

class IBuilder : public stoker::Recorded, public stoker::legacy::Builder<IBuilder> {
 public:
  virtual ~IBuilder() = default;

  /// The one registry of the process.
  IPluginRegistry& getPluginRegistry() noexcept { return *::getPluginRegistry(); }

  virtual INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept = 0;
  virtual IBuilderConfig* createBuilderConfig() noexcept = 0;
  virtual IOptimizationProfile* createOptimizationProfile() noexcept = 0;

  /// Optimises and tunes the network, and returns the engine file.
  virtual IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) noexcept = 0;
  /// Builds, then loads the engine on the same device.
  virtual ICudaEngine* buildEngineWithConfig(INetworkDefinition& network, IBuilderConfig& config) noexcept = 0;

  /// Of the default device. Every GPU has the first two, and the CPU none.
  virtual bool platformHasFastFp16() const noexcept = 0;
  virtual bool platformHasFastInt8() const noexcept = 0;
  virtual bool platformHasTf32() const noexcept = 0;
  int32_t getNbDLACores() const noexcept { return 0; }
  int32_t getMaxDLABatchSize() const noexcept { return 0; }

  /// As IRuntime's, for builds.
  virtual void setGpuAllocator(IGpuAllocator* allocator) noexcept = 0;
  virtual bool setMaxThreads(int32_t maxThreads) noexcept = 0;
  virtual int32_t getMaxThreads() const noexcept = 0;
  virtual ILogger* getLogger() const noexcept = 0;
};

STOKER_API IBuilder* createInferBuilder(ILogger& logger) noexcept;

}  // namespace nvinfer1
