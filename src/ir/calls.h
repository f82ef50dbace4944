// Builds Calls, and spells out what they mean. graph.h describes each one's operands.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace stoker::ir {

Value matmul(Graph& graph, Value a, Value b, std::optional<Value> bias = {});
Value conv(Graph& graph, Value x, Value weights, std::optional<Value> bias, Conv geometry);
Value attention(Graph& graph, Value q, Value k, Value v, std::optional<Value> mask, Attention options);
Value softmax(Graph& graph, Value x, int axis);
Value norm(Graph& graph, Value x, Norm options);
Value concat(Graph& graph, const std::vector<Value>& parts, int axis);
Value sort(Graph& graph, Value x, const Expr& count, Sort options);
Value suppress(Graph& graph, Value scores, Value sides, Value limits, const Expr& count);
Value scatter(Graph& graph, Value data, Value positions, Value updates);

/// A value equal to the Call, made of simpler nodes. Sort, Suppress and Scatter are primitive, and have none.
Value body_of(Graph& graph, Value call);

}  // namespace stoker::ir
