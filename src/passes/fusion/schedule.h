#pragma once

#include "ir/graph.h"
#include "ir/program.h"
#include "passes/pipeline.h"

namespace stoker::passes {

/// Fuses the graph, lays its tensors out, and orders the Groups. The only Calls left in it must be products, attention,
/// sorts, scatters, and concatenations to be built in place.
ir::Program schedule(const ir::Graph& graph, const Options& options);

}  // namespace stoker::passes
