// From Programs to Plans. An engine's programs are planned together, so that they share kernels and weights.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/log.h"
#include "ir/program.h"
#include "plan/answers.h"
#include "plan/device.h"
#include "plan/plan.h"
#include "plan/progress.h"

namespace stoker::plan {

struct Job {
  std::shared_ptr<const ir::Program> program;
  std::vector<int64_t> typical_symbols;
  /// If there are any, the symbols to tune for instead of the typical ones. No symbol falls from one to the next, and
  /// what wins at each serves the sizes up to it.
  std::vector<std::vector<int64_t>> ladder;
  bool bounded = true;    ///< If not, its memory is laid out for each run.
  bool rehearsed = true;  ///< If not, the typical symbols may not be ones that it can run with.

  /// The sets of symbols to tune for: at least one.
  std::span<const std::vector<int64_t>> rungs() const {
    return ladder.empty() ? std::span(&typical_symbols, 1) : std::span(ladder);
  }
};

struct Settings {
  TacticRequest request;  ///< Each job brings its own typical symbols. At effort 0 nothing is timed.
  std::optional<uint64_t> workspace_limit;
  Log log;
  Progress progress;
  bool may_time = true;  ///< If not, a Group that would have to be timed is an error.
};

/// Chooses a tactic for every Group that has no answer yet, and leaves in `answers` just these jobs' winners and
/// their binaries.
void tune(Device& device, std::span<const Job> jobs, const Settings& settings, Answers& answers);

/// A Plan for each job, with its weights on the device. It times nothing: a missing answer falls back to the favourite
/// tactic, and a missing binary is compiled and added to `answers`. The Plans of a device that is absent describe
/// their steps, but cannot run.
std::vector<Plan> load(Device& device, std::span<const Job> jobs, const Settings& settings, Answers& answers);

}  // namespace stoker::plan
