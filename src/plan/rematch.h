// A tactic that is timed alone has its weights in the cache, and no next kernel to leave room for. So those that came
// close get a second chance, in runs of the whole plan.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "plan/contest.h"

namespace stoker::plan {

/// A plan whose contests are closed, at real addresses.
struct Lineup {
  struct Step {
    Contest* contest;
    std::vector<void*> slots;
  };

  std::vector<Step> steps;
  std::span<const int64_t> symbols;
};

/// A candidate that lost when it was timed alone.
struct Challenger {
  Contest* contest;
  Candidate* candidate;
  double milliseconds, winners_milliseconds;
};

/// Lets each challenger that makes the whole plan faster win its contest. The most promising go first, for as long as
/// the budget lasts. Does nothing where the plan cannot be recorded.
void rematch(Device& device, const Lineup& lineup, std::vector<Challenger> challengers,
             std::chrono::duration<double> budget, const Log& log);

}  // namespace stoker::plan
