#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plan/device.h"

namespace stoker::plan {

/// A tactic, and how far it has come.
struct Candidate {
  Candidate(std::unique_ptr<Tactic> offered, Binaries& shared) : tactic(std::move(offered)), binaries(&shared) {}

  std::unique_ptr<Tactic> tactic;
  Binaries binaries;  ///< What this tactic has used.
  std::unique_ptr<Kernel> kernel;
  bool compiled = false;
  std::string failure;  ///< Why it was dropped; empty if it was not.
};

using Candidates = std::vector<std::shared_ptr<Candidate>>;

/// From the tactics that one Group is offered at some rising sizes, those that compete at each: its favourite first,
/// and its last resorts last.
///
/// A tactic is right at every size, and timing it again costs far less than compiling another. So the sizes share a
/// small pool of candidates, and each tries those that were offered for it or for a size nearby.
std::vector<Candidates> pool_candidates(std::vector<Tactics> offers, Binaries& binaries);

}  // namespace stoker::plan
