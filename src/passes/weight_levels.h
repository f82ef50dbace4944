#pragma once

#include "ir/graph.h"

namespace stoker::passes {

/// The level of `type` for each of a product's weights, as the body of a Map of their shape. `scale` is that of the
/// weight's column.
ir::Expr weight_level(const ir::Graph& graph, const ir::Node& product, const ir::Expr& scale, DType type);

}  // namespace stoker::passes
