// Outputs that share the memory of inputs.
#pragma once

#include <span>
#include <vector>

#include "ir/script.h"
#include "network/network.h"
#include "network/options.h"
#include "passes/pipeline.h"

namespace stoker::engine {

/// Those that the options declare. Throws if a name is wrong, or two outputs claim one input.
std::vector<passes::Alias> aliases_of(const network::Network& network, const network::BuildOptions& options);

/// Throws if an output cannot have its input's type and shape, and adds guards where it might not.
void require_alike(ir::Graph& graph, std::span<const passes::Alias> aliases);

/// The aliases as a script's last segment numbers its inputs. That segment alone writes the caller's outputs.
std::vector<passes::Alias> in_last_segment(const ir::Script& script, std::span<const passes::Alias> aliases);

}  // namespace stoker::engine
