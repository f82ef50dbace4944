#pragma once

#include <span>
#include <vector>

#include "ir/script.h"
#include "plan/planner.h"

namespace stoker::plan {

/// A job for each segment, given its program and typical values of the given symbols. The others' are guessed.
std::vector<Job> script_jobs(const ir::Script& script, std::vector<ir::Program> programs,
                             std::span<const int64_t> typical_symbols);

}  // namespace stoker::plan
