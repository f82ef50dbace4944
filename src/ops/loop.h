// Iteration, for every operator that repeats itself.
#pragma once

#include <functional>
#include <vector>

#include "ops/node.h"

namespace stoker::ops {

struct Iteration {
  Items carried;             ///< Into the next iteration.
  std::vector<Tensor> rows;  ///< Each has one shape in all iterations.
  Expr again = ir::truth(true);
};
/// It may be called any number of times, and must only build.
using LoopBody = std::function<Iteration(const Expr& number, const Items& carried)>;

/// If `enter` holds, iterates `most` times, or until an iteration says to stop. Returns what the last one carried, and
/// then the rows of all, stacked along a new first axis. A short loop of known length is unrolled.
Items loop(Node& node, const Expr& most, const Items& initial, const LoopBody& body,
           const Expr& enter = ir::truth(true));

/// Joins tensors of one shape along a new axis.
Tensor stack(Node& node, std::vector<Tensor> parts, int axis);

}  // namespace stoker::ops
