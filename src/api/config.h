#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/channel.h"
#include "api/narrow_copies.h"
#include "api/precision.h"
#include "api/timing_cache.h"
#include "base/log.h"
#include "engine/builder.h"
#include "network/options.h"
#include "stoker/builder.h"

namespace stoker::api {

/// Shared by its builder and the configurations that it is added to, so later edits reach them.
class Profile final : public nvinfer1::IOptimizationProfile, public std::enable_shared_from_this<Profile> {
 public:
  explicit Profile(Log log) : log_(std::move(log)) {}

  network::Profile ranges() const;
  network::Profile value_ranges() const;

  bool setDimensions(const char* name, nvinfer1::OptProfileSelector select,
                     const nvinfer1::Dims& dims) noexcept override;
  nvinfer1::Dims getDimensions(const char* name, nvinfer1::OptProfileSelector select) const noexcept override;
  bool isValid() const noexcept override;
  bool setShapeValues(const char* name, nvinfer1::OptProfileSelector select, const int32_t* values,
                      int32_t count) noexcept override;
  bool setShapeValuesV2(const char* name, nvinfer1::OptProfileSelector select, const int64_t* values,
                        int32_t count) noexcept override;
  int32_t getNbShapeValues(const char* name) const noexcept override;
  const int32_t* getShapeValues(const char* name, nvinfer1::OptProfileSelector select) const noexcept override;
  const int64_t* getShapeValuesV2(const char* name, nvinfer1::OptProfileSelector select) const noexcept override;

 private:
  /// By input, and then by selector.
  using Settings = std::map<std::string, std::array<std::optional<Extents>, 3>>;

  static network::Profile complete(const Settings& settings, const char* kind);
  /// Null if it is not set.
  static const Extents* find(const Settings& settings, const char* name, nvinfer1::OptProfileSelector select);
  template <class Integer>
  void set_values(const char* name, nvinfer1::OptProfileSelector select, const Integer* values, int32_t count);

  Log log_;
  Settings shapes_, values_;
  NarrowCopies narrow_values_;
};

class Config final : public nvinfer1::IBuilderConfig {
 public:
  explicit Config(Log log) : log_(std::move(log)) {}

  /// Throws if a flag is set that cannot be honoured.
  network::BuildOptions options() const;
  engine::Reuse reuse() const;
  std::map<std::string, std::string>& metadata() { return metadata_; }
  engine::Placement& placement() { return placement_; }
  const Log& log() const { return log_; }
  PrecisionSettings& precision() { return precision_; }
  void set_optimise(bool enabled) { optimise_ = enabled; }
  std::map<std::string, std::string>& aliases() { return aliases_; }
  std::map<std::string, int64_t>& multiples() { return multiples_; }
  void set_hopper_tactics(bool enabled) { hopper_tactics_ = enabled; }

  void setFlags(nvinfer1::BuilderFlags flags) noexcept override { flags_ = flags; }
  nvinfer1::BuilderFlags getFlags() const noexcept override { return flags_; }
  void setMemoryPoolLimit(nvinfer1::MemoryPoolType pool, size_t bytes) noexcept override;
  size_t getMemoryPoolLimit(nvinfer1::MemoryPoolType pool) const noexcept override;
  int32_t addOptimizationProfile(const nvinfer1::IOptimizationProfile* profile) noexcept override;
  int32_t getNbOptimizationProfiles() const noexcept override { return static_cast<int32_t>(profiles_.size()); }
  void setBuilderOptimizationLevel(int32_t level) noexcept override;
  int32_t getBuilderOptimizationLevel() const noexcept override { return level_; }
  bool setTacticSources(nvinfer1::TacticSources sources) noexcept override;
  nvinfer1::TacticSources getTacticSources() const noexcept override { return sources_; }
  void setInt8Calibrator(nvinfer1::IInt8Calibrator* calibrator) noexcept override {
    precision_.calibrator = calibrator;
  }
  nvinfer1::IInt8Calibrator* getInt8Calibrator() const noexcept override { return precision_.calibrator; }
  bool setCalibrationProfile(const nvinfer1::IOptimizationProfile* profile) noexcept override;
  const nvinfer1::IOptimizationProfile* getCalibrationProfile() noexcept override {
    return precision_.calibration_profile.get();
  }
  void setQuantizationFlags(nvinfer1::QuantizationFlags flags) noexcept override {
    precision_.quantization_flags = flags;
  }
  nvinfer1::QuantizationFlags getQuantizationFlags() const noexcept override { return precision_.quantization_flags; }
  void setProgressMonitor(nvinfer1::IProgressMonitor* monitor) noexcept override { monitor_ = Callback(monitor); }
  nvinfer1::IProgressMonitor* getProgressMonitor() const noexcept override { return monitor_.get(); }
  nvinfer1::ITimingCache* createTimingCache(const void* blob, size_t size) const noexcept override;
  bool setTimingCache(const nvinfer1::ITimingCache& cache, bool ignore_mismatch) noexcept override;
  const nvinfer1::ITimingCache* getTimingCache() const noexcept override { return cache_ ? &*cache_ : nullptr; }

  void setProfilingVerbosity(nvinfer1::ProfilingVerbosity verbosity) noexcept override { verbosity_ = verbosity; }
  nvinfer1::ProfilingVerbosity getProfilingVerbosity() const noexcept override { return verbosity_; }
  void setDefaultDeviceType(nvinfer1::DeviceType device_type) noexcept override { device_type_ = device_type; }
  nvinfer1::DeviceType getDefaultDeviceType() const noexcept override { return device_type_; }
  void setDLACore(int32_t dla_core) noexcept override { dla_core_ = dla_core; }
  int32_t getDLACore() const noexcept override { return dla_core_; }
  void setEngineCapability(nvinfer1::EngineCapability capability) noexcept override { capability_ = capability; }
  nvinfer1::EngineCapability getEngineCapability() const noexcept override { return capability_; }
  void setProfileStream(cudaStream_t stream) noexcept override { stream_ = stream; }
  cudaStream_t getProfileStream() const noexcept override { return stream_; }
  void setAvgTimingIterations(int32_t iterations) noexcept override { iterations_ = iterations; }
  int32_t getAvgTimingIterations() const noexcept override { return iterations_; }
  void setMaxAuxStreams(int32_t aux_streams) noexcept override { aux_streams_ = aux_streams; }
  int32_t getMaxAuxStreams() const noexcept override { return aux_streams_; }
  void setHardwareCompatibilityLevel(nvinfer1::HardwareCompatibilityLevel compatibility) noexcept override {
    compatibility_ = compatibility;
  }
  nvinfer1::HardwareCompatibilityLevel getHardwareCompatibilityLevel() const noexcept override {
    return compatibility_;
  }
  void setPreviewFeature(nvinfer1::PreviewFeature feature, bool enable) noexcept override;
  bool getPreviewFeature(nvinfer1::PreviewFeature feature) const noexcept override {
    return previews_.contains(feature);
  }

 private:
  static constexpr nvinfer1::TacticSources kAllSources = 0b11111;

  Log log_;
  engine::Placement placement_;
  nvinfer1::BuilderFlags flags_ = 1U << static_cast<int>(nvinfer1::BuilderFlag::kTF32);
  std::optional<uint64_t> workspace_limit_;
  std::vector<std::shared_ptr<const Profile>> profiles_;
  int level_ = network::BuildOptions().optimization_level;
  nvinfer1::TacticSources sources_ = kAllSources;
  bool optimise_ = true;
  bool hopper_tactics_ = true;
  std::map<std::string, std::string> aliases_;
  std::map<std::string, int64_t> multiples_;
  PrecisionSettings precision_;
  Callback<nvinfer1::IProgressMonitor> monitor_;
  std::optional<TimingCache> cache_;
  std::map<std::string, std::string> metadata_;
  nvinfer1::ProfilingVerbosity verbosity_ = nvinfer1::ProfilingVerbosity::kLAYER_NAMES_ONLY;
  nvinfer1::DeviceType device_type_ = nvinfer1::DeviceType::kGPU;
  int32_t dla_core_ = -1;
  nvinfer1::EngineCapability capability_ = nvinfer1::EngineCapability::kSTANDARD;
  cudaStream_t stream_ = nullptr;
  int32_t iterations_ = 1;
  int32_t aux_streams_ = -1;
  nvinfer1::HardwareCompatibilityLevel compatibility_ = nvinfer1::HardwareCompatibilityLevel::kNONE;
  std::set<nvinfer1::PreviewFeature> previews_;
};

}  // namespace stoker::api
