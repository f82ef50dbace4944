#pragma once

#include "ops/node.h"

namespace stoker::ops {

/// Each may load from fixed positions.
struct SuppressionRule {
  Expr least_score;   ///< A candidate's score exceeds it.
  Expr most_overlap;  ///< As intersection over union.
  Expr most_kept;     ///< In each row.
};

/// Greedy non-maximum suppression in each row of scores[image, row, n]. corners[image, row, m, 4] holds two opposite
/// corners of each box, and may have one row for all; score k is that of box k % m. Returns [image, row, rank]: the
/// positions of the scores that survive, best first, and then -1.
Tensor suppress(Node& node, const Tensor& corners, const Tensor& scores, const SuppressionRule& rule);

/// Boxes [..., 4] as two corners, if they are given as a centre and two sizes.
Tensor as_corners(Node& node, const Tensor& boxes, bool centred);

/// Number `k` of the four coordinates of a box's corners, given its centre and size on the axis `k % 2`.
Expr corner_of_centred(const Expr& centre, const Expr& size, const Expr& k);

}  // namespace stoker::ops
