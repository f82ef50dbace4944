// What an Engine shares with its Contexts.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/blueprint.h"
#include "engine/engine.h"
#include "plan/externs.h"

namespace stoker::engine {

struct Engine::State {
  std::vector<Port> ports;
  std::map<std::string, int, std::less<>> first_port_named;
  int input_count = 0;
  std::vector<Blueprint::Profile> profiles;
  std::shared_ptr<plan::Device> device;  ///< Outlives the plans.
  std::vector<plan::Job> jobs;
  std::vector<plan::Plan> plans;  ///< One for each job.
  plan::Externs externs;
  std::map<std::string, std::string> why_wide;

  // These throw if there is no such thing.
  const Port& port(int position) const;
  const Blueprint::Profile& profile(int position) const;

  const std::vector<ir::TensorType>& outputs_of(const Blueprint::Version& version) const;
  const std::vector<ir::Guard>& guards_of(const Blueprint::Version& version) const;
  /// Of an input or an output, in the profile's symbols.
  const ir::Shape& shape_of(int port, const Blueprint::Profile& profile) const;
  size_t arena_bytes(const Blueprint::Version& version) const;
  /// Sizes are those at `symbols`, or where there are none, those that the version was tuned for.
  std::vector<StepInfo> steps(const Blueprint::Version& version, std::span<const int64_t> symbols = {}) const;
};

}  // namespace stoker::engine
