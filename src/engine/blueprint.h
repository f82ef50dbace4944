// The part of a build that every load repeats: from a network to the programs of its profiles.
#pragma once

#include <vector>

#include "engine/profile.h"
#include "ir/target.h"
#include "plan/planner.h"

namespace stoker::engine {

struct Blueprint {
  /// A profile and its jobs, which are one and the same if it has no symbols.
  struct Profile : SymbolicProfile {
    size_t general = 0;      ///< Serves every shape in the profile.
    size_t specialised = 0;  ///< Serves only the optimum, and has no symbols.
  };

  std::vector<Profile> profiles;
  std::vector<plan::Job> jobs;
};

/// The same arguments always give the same programs.
Blueprint make_blueprint(const network::Network& network, const network::BuildOptions& options,
                         const ir::Target& target, const Log& log);

plan::Settings plan_settings(const network::BuildOptions& options, const Log& log);

}  // namespace stoker::engine
