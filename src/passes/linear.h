// Matrix products and 1x1 convolutions with constant weights, as one thing: a linear map of each row.
#pragma once

#include <optional>

#include "passes/rewriter.h"

namespace stoker::passes {

struct Linear {
  ir::Value input = 0;
  int axis = 0;           ///< The input's channels, and the result's.
  ir::Value weights = 0;  ///< [channels in, channels out]
  std::optional<ir::Value> bias;
};

/// Only f32 ones: recombining narrower weights would round them again.
std::optional<Linear> as_linear(Rewriter& rewriter, ir::Value value);

ir::Value build(ir::Graph& graph, const Linear& linear);

/// The axis on which the load reads `channel` and nothing else, if no other axis uses it and it covers that axis.
std::optional<int> channel_axis(const ir::Graph& graph, const ir::Expr& load, const ir::Expr& channel);

}  // namespace stoker::passes
