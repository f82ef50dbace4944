#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/log.h"
#include "network/network.h"
#include "network/options.h"

namespace stoker::engine {

/// Where to build or run.
struct Placement {
  /// "cpu", or a GPU's number. If empty: STOKER_DEVICE; failing that the current GPU, or when building on a machine
  /// with no NVIDIA GPU, the CPU. An engine is loaded on the kind of device that it was built for, unless this asks
  /// for the other.
  std::string device;
  /// When building: an architecture such as "sm_86" to build for by heuristics, with no GPU. With a GPU in `device`
  /// as well, that GPU times the target's tactics.
  std::string target;
};

/// Hears that `done` of a phase's `total` steps are finished, from one thread at a time. False cancels the build.
using Progress = std::function<bool(const std::string& phase, int done, int total)>;

/// Optimises and tunes the network, and returns the engine file.
Bytes build(const network::Network& network, const network::BuildOptions& options, const Placement& placement,
            const Log& log, const Progress& progress = {});

}  // namespace stoker::engine
