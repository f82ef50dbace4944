// The calibrators that a program implements, so that a build can quantise. docs/precision.md has the manual.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/types.h"

namespace nvinfer1 {

enum class CalibrationAlgoType : int32_t {
  kLEGACY_CALIBRATION = 0,   ///< A percentile.
  kENTROPY_CALIBRATION = 1,  ///< The same as kENTROPY_CALIBRATION_2.
  kENTROPY_CALIBRATION_2 = 2,
  kMINMAX_CALIBRATION = 3,
};

/// A bit position. Stoker always calibrates before it fuses, so the flag changes nothing.
enum class QuantizationFlag : int32_t { kCALIBRATE_BEFORE_FUSION = 0 };
using QuantizationFlags = uint32_t;

/// Supplies the inputs that a kINT8 or kFP8 build measures its activations on, or the scales of an earlier build.
class IInt8Calibrator {
 public:
  virtual ~IInt8Calibrator() = default;

  /// Not used: a batch has the optimum shapes of the calibration profile, or else of the first profile.
  virtual int32_t getBatchSize() const noexcept = 0;
  /// Sets `bindings[i]` to the next batch of the input `names[i]`, in the memory of the build's device. Returns false
  /// when no batch is left.
  virtual bool getBatch(void* bindings[], const char* names[], int32_t nbBindings) noexcept = 0;
  /// Null if there is no cache. If there is one, no batch is asked for.
  virtual const void* readCalibrationCache(std::size_t& length) noexcept = 0;
  /// Hears the result of a calibration, as text in TensorRT's format.
  virtual void writeCalibrationCache(const void* cache, std::size_t length) noexcept = 0;
  virtual CalibrationAlgoType getAlgorithm() noexcept = 0;
};

class IInt8EntropyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() noexcept override { return CalibrationAlgoType::kENTROPY_CALIBRATION; }
};

class IInt8EntropyCalibrator2 : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() noexcept override { return CalibrationAlgoType::kENTROPY_CALIBRATION_2; }
};

class IInt8MinMaxCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() noexcept override { return CalibrationAlgoType::kMINMAX_CALIBRATION; }
};

class IInt8LegacyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() noexcept override { return CalibrationAlgoType::kLEGACY_CALIBRATION; }

  /// The share of each tensor's values that its range must hold: above 0, and at most 1.
  virtual double getQuantile() const noexcept = 0;
  // These three are never called: Stoker fits no regression, and keeps no histograms.
  virtual double getRegressionCutoff() const noexcept = 0;
  virtual const void* readHistogramCache(std::size_t& length) noexcept = 0;
  virtual void writeHistogramCache(const void* cache, std::size_t length) noexcept = 0;
};

}  // namespace nvinfer1
