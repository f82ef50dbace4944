#include "ir/calls.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Index;
using ir::Value;

/// One view that is `first` followed by `second`, if `second` carries on where `first` ends.
std::optional<Value> rejoin(ir::Graph& graph, Value first, Value second, int axis) {
  if (!is_view(graph[first]) || !is_view(graph[second])) return std::nullopt;
  const ir::Expr pattern = graph.at(first, indices_of(graph[first].shape));
  Index further = indices_of(graph[second].shape);
  const ir::Expr wanted = graph.at(second, further);
  further[axis] = further[axis] + graph[first].shape[axis];
  if (substitute(pattern, further) != wanted) return std::nullopt;
  ir::Shape shape = graph[first].shape;
  shape[axis] = shape[axis] + graph[second].shape[axis];
  return graph.map(graph[first].dtype, shape, [&](const Index& index) { return substitute(pattern, index); });
}

}  // namespace

void rejoin_slices(ir::Graph& graph, const Options& /*options*/) {
  Rewriter::run(graph, [&](Rewriter&, Value value) -> std::optional<Value> {
    const auto* call = graph[value].as<ir::Concat>();
    if (call == nullptr) return std::nullopt;
    std::vector<Value> parts;
    for (const Value part : graph[value].operands) {
      const auto whole = parts.empty() ? std::nullopt : rejoin(graph, parts.back(), part, call->axis);
      if (whole) parts.pop_back();
      parts.push_back(whole.value_or(part));
    }
    if (parts.size() == graph[value].operands.size()) return std::nullopt;
    return concat(graph, parts, call->axis);
  });
}

}  // namespace stoker::passes
