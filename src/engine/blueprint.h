// The part of a build that every load repeats: from a network to the programs of its profiles.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/profile.h"
#include "ir/script.h"
#include "ir/target.h"
#include "plan/planner.h"

namespace stoker::engine {

struct Blueprint {
  /// The network, for some shapes.
  struct Version {
    size_t first_job = 0;
    /// Null if the host has nothing to do, and there is one job. Otherwise each segment has a job.
    std::shared_ptr<const ir::Script> script;

    size_t job_count() const { return script ? script->segments.size() : 1; }
  };

  /// A profile and its versions, which are one and the same if it has no symbols.
  struct Profile : SymbolicProfile {
    Version general;      ///< Serves every shape in the profile.
    Version specialised;  ///< Serves only the optimum, and is given no symbols.

    const Version& version_for(std::span<const int64_t> symbols) const;
  };

  std::vector<Profile> profiles;
  std::vector<plan::Job> jobs;
  std::map<std::string, std::string> why_wide;  ///< By the name of a node that low precision has left in FP32.
};

/// The same arguments always give the same programs.
Blueprint make_blueprint(const network::Network& network, const network::BuildOptions& options,
                         const ir::Target& target, const Log& log);

plan::Settings plan_settings(const network::BuildOptions& options, const Log& log);

}  // namespace stoker::engine
