// A reduce to a few values would keep one thread busy, and one over an image's pixels would have each thread read a
// sliver of every pixel. Instead each reduces some runs of the terms, which it may well have written itself, and a
// second step joins those.
#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Value;

constexpr int64_t kFewResults = 4;
constexpr int64_t kMostChannels = 2048;
constexpr int64_t kShortestRun = 32;
constexpr int64_t kMostRuns = 64;
constexpr double kFewestTermsInAll = 1 << 15;

bool is_over_pixels(const Expr& reduction) {
  return std::ranges::any_of(find_all(reduction, Op::load), [](const Expr& load) {
    return load.args().size() >= 4 && !load.arg(1).has_free_counter() && load.arg(2).has_free_counter();
  });
}

/// A number that divides the extent, if a good one does.
int64_t count_of_runs(const Expr& extent) {
  const int64_t most = std::min(kMostRuns, extent.bounds().high / kShortestRun);
  for (int64_t runs = most; runs > most / 2; --runs)
    if (divisible(extent, runs)) return runs;
  return most;
}

std::optional<Value> stage(Rewriter& rewriter, Value value) {
  ir::Graph& graph = rewriter.graph;
  const ir::Node& node = graph[value];
  const auto* map = node.as<ir::Map>();
  if (!map || !map->body.has(Op::reduce) || rewriter.constants.contains(value)) return std::nullopt;
  const std::vector<Expr> reductions = find_all(map->body, Op::reduce);
  const Expr& reduction = reductions[0];
  const Expr extent = reduction.extent();
  const double results = most_elements(node.shape);
  const auto terms = static_cast<double>(extent.bounds().high);
  if (reductions.size() > 1 || extent.indices() != 0 || extent.has(Op::load) ||
      results > (is_over_pixels(reduction) ? kMostChannels : kFewResults) || terms < 4 * kShortestRun ||
      results * terms < kFewestTermsInAll)
    return std::nullopt;

  const int64_t runs = count_of_runs(extent);
  const Expr length = ceil_div(extent, runs);
  ir::Shape shape = node.shape;
  shape.insert(shape.begin(), runs);
  const Index at = indices_of(shape);
  const Expr own = substitute(reduction, std::span(at).subspan(1));
  const Expr partial = reduce(own.combiner(), clamp(extent - at[0] * length, 0, length),
                              [&](const Expr& k) { return body_at(own, at[0] * length + k); });
  const Value partials =
      graph.add({.dtype = reduction.type(), .shape = shape, .operation = ir::Map{partial}, .stored = true});
  const Expr total = reduce(reduction.combiner(), runs, [&](const Expr& run) {
    Index index = indices_of(node.shape);
    index.insert(index.begin(), run);
    return graph.at(partials, index);
  });
  return graph.add({.dtype = node.dtype,
                    .shape = node.shape,
                    .operation = ir::Map{replace(map->body, reduction, total)},
                    .narrowed = node.narrowed,
                    .stored = node.stored});
}

}  // namespace

void stage_reductions(ir::Graph& graph, const Options& options) {
  if (!options.target.is_gpu()) Rewriter::run(graph, stage);
}

}  // namespace stoker::passes
