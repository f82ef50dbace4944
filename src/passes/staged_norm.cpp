#include "passes/staged_norm.h"

#include "ir/views.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Value;

constexpr int64_t kShortestRun = 32;
constexpr int64_t kLongestRun = 256;

Expr run_length(const Expr& pixels) {
  for (int64_t length = kLongestRun; length >= kShortestRun; --length)
    if (divisible(pixels, length)) return length;
  return pixels;
}

}  // namespace

std::optional<Value> staged_norm(ir::Graph& graph, Value norm) {
  const ir::Node& node = graph[norm];
  const ir::Norm& options = *node.as<ir::Norm>();
  const Value operand = node.operands[0];
  const Value image = is_view(graph[operand]) ? graph[operand].operands[0] : operand;
  const ir::Shape& shape = graph[image].shape;
  if (!options.centred || shape.size() < 4 || product(shape) != product(node.shape)) return std::nullopt;
  const Index index = indices_of(node.shape);
  if (graph.at(reshape(graph, image, node.shape), index) != graph.at(operand, index)) return std::nullopt;
  const Expr pixels = product(std::span(shape).subspan(2));
  const Expr length = product(std::span(node.shape).subspan(options.first_axis));
  if (!divisible(length, pixels) || pixels.bounds().high < kShortestRun || !divisible(shape[1], length / pixels))
    return std::nullopt;

  graph.set_origins(node.origins);
  const DType type = ir::arithmetic_type(node.dtype);
  const auto average = [&](const Expr& count, const std::function<Expr(const Expr&)>& term) {
    return reduce(Op::add, count, term) * (1 / cast(count, type));
  };
  const auto square = [](const Expr& x) { return x * x; };

  const Expr run = run_length(pixels);
  const ir::Shape runs{shape[0], shape[1], pixels / run};
  const Value in_runs = reshape(graph, image, {runs[0], runs[1], runs[2], run});
  const auto element = [&](const Index& at, const Expr& k) { return graph.at(in_runs, {at[0], at[1], at[2], k}); };
  const Value run_mean = graph.map(
      type, runs, [&](const Index& at) { return average(run, [&](const Expr& k) { return element(at, k); }); });
  const Value run_variance = graph.map(type, runs, [&](const Index& at) {
    return average(run, [&](const Expr& k) { return square(element(at, k) - graph.at(run_mean, at)); });
  });

  // A row's variance is the mean of its runs' variances, plus the variance of their means.
  const Expr channels = length / pixels;
  const ir::Shape rows{shape[0], shape[1] / channels};
  const auto over_runs = [&](const Index& row, const ir::Graph::Body& term) {
    return average(channels * runs[2], [&](const Expr& k) {
      return term({row[0], row[1] * channels + k % channels, k / channels});
    });
  };
  const Value mean = graph.map(type, rows, [&](const Index& row) {
    return over_runs(row, [&](const Index& at) { return graph.at(run_mean, at); });
  });
  const Value scale = graph.map(type, rows, [&](const Index& row) {
    const Expr variance = over_runs(row, [&](const Index& at) {
      return graph.at(run_variance, at) + square(graph.at(run_mean, at) - graph.at(mean, row));
    });
    return 1 / apply(Op::sqrt, {variance + ir::real(options.epsilon, type)});
  });
  const Value normalised = graph.map(node.dtype, shape, [&](const Index& at) {
    const Index row{at[0], at[1] / channels};
    return (graph.at(image, at) - graph.at(mean, row)) * graph.at(scale, row);
  });
  graph.edit(normalised).narrowed = node.narrowed;
  return reshape(graph, normalised, node.shape);
}

}  // namespace stoker::passes
