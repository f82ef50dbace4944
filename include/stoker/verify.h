// Comparing an engine with the model that it was built from, and finding the nodes at fault. See docs/precision.md.
#pragma once

#include <cstdint>

#include "stoker/precision.h"

namespace stoker {

struct VerifyOptions {
  /// The largest error that passes. If it is negative, one that suits the build's precision is taken.
  double tolerance = -1;
  /// Whether to search, after a failure of range or rounding, for a few nodes whose precision mends it.
  bool fix = false;
  /// Outputs to compare with, in place of those of the reference run.
  const Sample* expected = nullptr;
  /// Where the reference runs: "cpu", or a GPU's number.
  const char* referenceDevice = "cpu";
};

struct OutputError {
  const char* name;
  /// The largest difference, as a share of the largest expected magnitude; for integers, the share that differ.
  /// Infinite if the shapes differ, or if a value is not finite that should be.
  double error;
  double cosine;
  int64_t nbNonFinite;  ///< Of those that should be finite.
};

enum class Cause : int32_t {
  kNONE = 0,
  kRANGE = 1,     ///< Values do not fit the narrow type.
  kROUNDING = 2,  ///< They fit, but lose too many digits.
  kFUSION = 3,    ///< The same precisions pass when the graph is not optimised: a fault of Stoker's.
  kEXPECTED = 4,  ///< The reference run does not give the expected outputs either.
};

/// A node that creates error, as distinct from one that inherits it.
struct Culprit {
  const char* node;
  const char* op;
  double inputError;
  double outputError;
  double magnitude;  ///< The largest that the node reads or writes in the reference run.
};

struct VerifyReport {
  bool passed;
  double tolerance;
  const OutputError* outputs;
  int32_t nbOutputs;
  /// Whether the errors are those after near ties in TopK, ArgMax or NMS were settled as the engine settled them.
  bool reordered;

  Cause cause;
  const Culprit* culprits;
  int32_t nbCulprits;
  int32_t nbInheritors;  ///< The other nodes whose results are past the tolerance.

  /// With setLayerPrecision(config, node, fixType) for each of these, the engine passes. None if no fix was found.
  const char* const* fixNodes;
  int32_t nbFixNodes;
  nvinfer1::DataType fixType;
  double milliseconds;  ///< Of a run, without the fix and with it; 0 unless there is one.
  double fixedMilliseconds;
};

class IVerification : Interface {
 public:
  virtual ~IVerification() = default;
  /// It lives as long as this object.
  virtual const VerifyReport& getReport() const noexcept = 0;
};

/// Builds the network as configured, runs it on the inputs, and compares it with an unoptimised FP32 run. Null if the
/// comparison could not be made.
STOKER_API IVerification* verify(nvinfer1::INetworkDefinition& network, nvinfer1::IBuilderConfig& config,
                                 const Sample& inputs, const VerifyOptions& options = {}) noexcept;

}  // namespace stoker
