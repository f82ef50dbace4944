// Rearrangements, as Maps.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace stoker::ir {

/// The caller sees to it that the element counts agree.
Value reshape(Graph& graph, Value x, Shape shape);
/// Axis k of the result is axis `order[k]` of x.
Value transpose(Graph& graph, Value x, const std::vector<int>& order);
Value slice(Graph& graph, Value x, int axis, const Expr& start, const Expr& extent);

}  // namespace stoker::ir
