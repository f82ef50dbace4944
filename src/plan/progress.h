#pragma once

#include <functional>
#include <string>

#include "base/error.h"

namespace stoker::plan {

/// Hears that `done` of a phase's `total` steps are finished, from one thread at a time. False cancels the build.
using Progress = std::function<bool(const std::string& phase, int done, int total)>;

/// Tells the listener, and throws if it cancels.
inline void report(const Progress& progress, const std::string& phase, int done, int total) {
  STOKER_CHECK(!progress || total == 0 || progress(phase, done, total), "the build was cancelled");
}

}  // namespace stoker::plan
