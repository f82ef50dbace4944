#pragma once

#include <memory>
#include <string>

#include "base/bytes.h"
#include "base/log.h"
#include "network/network.h"
#include "network/options.h"
#include "plan/device.h"
#include "plan/progress.h"

namespace stoker::engine {

/// Where to build or run.
struct Placement {
  /// "cpu", or a GPU's number. If empty: STOKER_DEVICE; failing that the current GPU, or when building on a machine
  /// with no NVIDIA GPU, the CPU. An engine is loaded on the kind of device that it was built for, unless this asks
  /// for the other.
  std::string device;
  /// An architecture such as "sm_86" to build for by heuristics, with no GPU; an engine loaded so can be inspected, but
  /// not run. With a GPU in `device` as well, that GPU times and runs the target's tactics.
  std::string target;
  /// A device that the caller has opened, such as an emulator. It takes the place of both.
  std::shared_ptr<plan::Device> opened;
  plan::Device::Allocator allocator;  ///< If set, it supplies the device's memory.
  bool may_recompile = true;          ///< If not, loading an engine that lacks a kernel is an error.
};

class TimingCache;

/// What a build takes from earlier ones, and leaves for later ones.
struct Reuse {
  std::shared_ptr<TimingCache> cache;
  bool may_miss = true;  ///< If not, having to time a tactic is an error.
  bool keep_binaries = true;
};

using plan::Progress;

/// Optimises and tunes the network, and returns the engine file.
Bytes build(const network::Network& network, const network::BuildOptions& options, const Placement& placement,
            const Log& log, const Progress& progress = {}, const Reuse& reuse = {});

}  // namespace stoker::engine
