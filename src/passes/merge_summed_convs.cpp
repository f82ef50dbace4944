#include "ir/calls.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Value;

/// The tap of the large window that each axis of the small one begins at, if it lies inside at every position.
std::optional<Index> place_inside(const ir::Conv& large, const ir::Conv& small) {
  if (large.groups != small.groups) return std::nullopt;
  Index starts;
  for (size_t axis = 0; axis < large.window.size(); ++axis) {
    const ir::WindowAxis& outer = large.window[axis];
    const ir::WindowAxis& inner = small.window[axis];
    const Expr shift = outer.before - inner.before;
    starts.push_back(shift / outer.dilation);
    if (outer.stride != inner.stride || (inner.size > 1 && outer.dilation != inner.dilation) || !shift.integer() ||
        !divisible(shift, outer.dilation) || !starts.back().bounds().within(0, outer.size - inner.size))
      return std::nullopt;
  }
  return starts;
}

std::optional<Value> merge(Rewriter& rewriter, Value first, Value second) {
  ir::Graph& graph = rewriter.graph;
  const ir::Node& large = graph[first];
  const ir::Node& small = graph[second];
  const auto starts = large.operands[0] == small.operands[0]
                          ? place_inside(*large.as<ir::Conv>(), *small.as<ir::Conv>())
                          : std::nullopt;
  if (!starts) return std::nullopt;
  graph.set_origins(ir::joined(large.origins, small.origins));
  const Value weights = graph.map(large.dtype, graph[large.operands[1]].shape, [&](const Index& index) {
    Index tap = index;
    Expr inside = ir::truth(true);
    for (size_t axis = 2; axis < tap.size(); ++axis) {
      tap[axis] = tap[axis] - (*starts)[axis - 2];
      inside = both(inside, in_range(tap[axis], graph[small.operands[1]].shape[axis]));
    }
    return graph.at(large.operands[1], index) + select(inside, graph.at(small.operands[1], tap), 0);
  });
  const Value bias = graph.map(large.dtype, {large.shape[1]}, [&](const Index& index) {
    return bias_at(graph, large, index[0]) + bias_at(graph, small, index[0]);
  });
  return conv(graph, large.operands[0], weights, bias, *large.as<ir::Conv>());
}

}  // namespace

void merge_summed_convs(ir::Graph& graph, const Options& /*options*/) {
  Rewriter::run(graph, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& sum = graph[value];
    if (!sum.as<ir::Map>() || sum.dtype != DType::f32 || sum.operands.size() != 2) return std::nullopt;
    for (const Value term : sum.operands)
      if (!graph[term].as<ir::Conv>() || graph[term].shape != sum.shape || graph[term].dtype != sum.dtype ||
          rewriter.users(term).size() != 1 || !rewriter.constants.contains(graph[term].operands[1]))
        return std::nullopt;
    const Index index = indices_of(sum.shape);
    if (sum.as<ir::Map>()->body != graph.at(sum.operands[0], index) + graph.at(sum.operands[1], index))
      return std::nullopt;
    const auto merged = merge(rewriter, sum.operands[0], sum.operands[1]);
    return merged ? merged : merge(rewriter, sum.operands[1], sum.operands[0]);
  });
}

}  // namespace stoker::passes
