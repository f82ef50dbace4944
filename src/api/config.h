#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/precision.h"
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

  bool setDimensions(const char* name, nvinfer1::OptProfileSelector select,
                     const nvinfer1::Dims& dims) noexcept override;
  nvinfer1::Dims getDimensions(const char* name, nvinfer1::OptProfileSelector select) const noexcept override;

 private:
  Log log_;
  std::map<std::string, std::array<std::optional<Extents>, 3>> shapes_;
};

class Config final : public nvinfer1::IBuilderConfig {
 public:
  explicit Config(Log log) : log_(std::move(log)) {}

  /// Throws if a flag is set that cannot be honoured.
  network::BuildOptions options() const;
  engine::Placement& placement() { return placement_; }
  const Log& log() const { return log_; }
  PrecisionSettings& precision() { return precision_; }
  void set_optimise(bool enabled) { optimise_ = enabled; }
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
  void setProgressMonitor(nvinfer1::IProgressMonitor* monitor) noexcept override { monitor_ = monitor; }
  nvinfer1::IProgressMonitor* getProgressMonitor() const noexcept override { return monitor_; }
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
  nvinfer1::IProgressMonitor* monitor_ = nullptr;
  PrecisionSettings precision_;
};

}  // namespace stoker::api
