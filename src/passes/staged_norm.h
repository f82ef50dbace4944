#pragma once

#include <optional>

#include "ir/graph.h"

namespace stoker::passes {

/// The body of a group or instance norm, whose rows are few and long and, with channels last, not contiguous. Its
/// statistics are taken over short runs of each channel first, and then combined. Nothing for any other norm.
std::optional<ir::Value> staged_norm(ir::Graph& graph, ir::Value norm);

}  // namespace stoker::passes
