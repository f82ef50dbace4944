// What a build learns from real inputs: the ranges for 8 bits, and what overflows FP16.
#pragma once

#include <functional>
#include <string>

#include "accuracy/samples.h"
#include "engine/builder.h"

namespace stoker::accuracy {

enum class Method { min_max, percentile, entropy };

/// Each part may be missing.
struct Evidence {
  std::function<Batches(const Device&)> batches;
  /// Whether the batches are only for calibration, and so not wanted if there is a cache or nothing to calibrate.
  bool only_to_calibrate = false;
  /// Empty if there is no cache yet.
  std::function<std::string()> read_cache;
  std::function<void(const std::string&)> write_cache;
  Method method = Method::min_max;
  double percentile = 99.99;
  double tolerance = 0.15;  ///< Of the outputs, as in sensitivity.h. Infinity spares the trials.
};

/// The options, with `overflows` and the missing `ranges` filled in. Scales are never invented: if 8 bits are allowed
/// and there is nothing to calibrate on, a warning says so.
network::BuildOptions calibrated(const network::Network& network, network::BuildOptions options,
                                 const Evidence& evidence, const engine::Placement& placement, const Log& log);

/// Whether the network has Q/DQ nodes on its activations. It is then not calibrated.
bool quantises_itself(const network::Network& network);

}  // namespace stoker::accuracy
