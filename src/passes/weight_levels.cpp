// Neighbouring pixels are alike, so what matters most of a small window is the sum of its weights. Each tap's rounding
// error is therefore carried to the next, which more than halves the error of a trained ResNet's weights.
#include "passes/weight_levels.h"

#include <algorithm>

#include "ir/levels.h"

namespace stoker::passes {

using ir::Expr;

ir::Expr weight_level(const ir::Graph& graph, const ir::Node& product, const Expr& scale, DType type) {
  constexpr int64_t kMostTaps = 9;
  const ir::Value weights = product.operands[1];
  const ir::Index index = indices_of(graph[weights].shape);
  const size_t axes = product.as<ir::Conv>() ? index.size() - 2 : 0;
  const std::span window = std::span(graph[weights].shape).last(axes);
  const int64_t taps = ir::product(window).bounds().high;
  if (taps > kMostTaps) return quantised(graph.at(weights, index) / scale, type);

  const Expr own_tap = flatten(std::span(index).last(axes), window);
  Expr own_steps, carried;
  for (int64_t tap = 0; tap < taps; ++tap) {
    ir::Index at = index;
    std::ranges::move(unflatten(tap, window), at.end() - std::ssize(window));
    Expr steps = graph.at(weights, at) / scale;
    if (tap > 0) steps = steps + carried;
    own_steps = tap == 0 ? steps : select(equal(own_tap, tap), steps, own_steps);
    carried = steps - cast(quantised(steps, type), DType::f32);
  }
  return quantised(own_steps, type);
}

}  // namespace stoker::passes
