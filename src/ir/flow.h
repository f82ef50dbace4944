// Builds control flow, and shapes that depend on data.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace stoker::ir {

/// The greatest extent that data may decide.
constexpr int64_t kMostBoundExtent = INT32_MAX;

/// No operator takes a longer list of sizes.
constexpr int64_t kMostBoundElements = 64;

/// The next symbol gets this number.
int symbol_count(const Graph& graph);
bool uses_symbol_from(int first, const Expr& size);

/// Whether the size uses a symbol that gets its value during a run.
bool depends_on_data(const Graph& graph, const Expr& size);

/// The elements in row-major order, as expressions of symbols: the host reads those that do not follow from constants
/// and shapes. Nothing if the tensor is not small, or its own shape is not known.
std::optional<std::vector<Expr>> bind_elements(Graph& graph, Value value);

/// The integer as a size within `bounds`, where the caller knows it to lie. It may load from fixed positions.
Expr bind(Graph& graph, const Expr& integer, Bounds bounds);

using Values = std::vector<Value>;

/// The results of one branch or the other. An extent on which they disagree is a fresh symbol.
Values choose(Graph& graph, const Expr& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise);

struct Iteration {
  Expr again;      ///< Whether another follows: an expression of symbols.
  Values carried;  ///< Into the next.
  Values rows;     ///< Each has one shape in all iterations.
};
/// It may be called several times, while the extents that change between iterations are found.
using LoopBody = std::function<Iteration(const Expr& number, const Values& carried)>;

/// If `enter` holds, iterates at most `most` times. Returns what the last iteration carried, and then the rows of all,
/// stacked along a new first axis.
Values loop(Graph& graph, const Expr& enter, const Expr& most, const Values& initial, const LoopBody& body);

/// Moves the graph's guards to the end of its block.
void place_guards(Graph& graph);

/// The same symbol, under another number.
Expr renumbered(const Expr& symbol, int id);

}  // namespace stoker::ir
