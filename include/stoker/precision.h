// What Stoker adds for steering and checking low precision. docs/precision.md has the manual.
#pragma once

#include <cstdint>

#include "stoker/builder.h"

namespace stoker {

// `nodes` is the name of an ONNX node or of a layer, or a pattern in which * stands for any text. A name wins over a
// pattern, and a long pattern over a short one. A build fails if a rule matches nothing; it also fails if it cannot
// obey one, unless kPREFER_PRECISION_CONSTRAINTS is set.

/// The type that the nodes' products read. Unless it has 8 bits, it is also their output type by default.
STOKER_API bool setLayerPrecision(nvinfer1::IBuilderConfig& config, const char* nodes,
                                  nvinfer1::DataType type) noexcept;
/// The type that the nodes' results have wherever they are stored.
STOKER_API bool setLayerOutputType(nvinfer1::IBuilderConfig& config, const char* nodes,
                                   nvinfer1::DataType type) noexcept;

/// A dense row-major tensor in host memory.
struct HostArray {
  const char* name;
  nvinfer1::DataType type;
  nvinfer1::Dims dims;
  const void* data;
};

/// A value for each input of a network, or for some of its outputs.
struct Sample {
  const char* name;  ///< For messages, such as the file that it came from.
  const HostArray* arrays;
  int32_t nbArrays;
};

/// Real inputs. Their shapes may differ, and need not lie in a profile.
class ISamples {
 public:
  virtual ~ISamples() = default;

  virtual int32_t getNbSamples() const noexcept = 0;
  /// A sample may be asked for more than once, and must stay valid until the next call. Null fails the build.
  virtual const Sample* getSample(int32_t index) noexcept = 0;
};

/// A build keeps wide whatever overflows FP16 on the samples, and calibrates kINT8 and kFP8 on them, unless its
/// calibrator has a cache. They must live through the builds that use them. Null removes them.
STOKER_API void setSamples(nvinfer1::IBuilderConfig& config, ISamples* samples) noexcept;

enum class CalibrationMethod : int32_t { kMINMAX = 0, kPERCENTILE = 1, kENTROPY = 2 };

/// How ranges are found from samples; the default is kMINMAX. `percentile` is above 0 and at most 100.
STOKER_API bool setCalibrationMethod(nvinfer1::IBuilderConfig& config, CalibrationMethod method,
                                     double percentile = 99.99) noexcept;

/// How far 8 bits may move an output on the first samples, as a share of its spread; the default is 0.15. Past that,
/// calibration leaves the tensors that cost most accuracy wide. Infinity quantises everything, with no trial.
STOKER_API bool setCalibrationTolerance(nvinfer1::IBuilderConfig& config, double tolerance) noexcept;

}  // namespace stoker
