#pragma once

#include "ops/node.h"

namespace stoker::ops {

/// Both are [image, class, candidate], best score first. Data decides how many candidates there are.
struct Suppression {
  Tensor boxes;  ///< The position of each candidate among the image's boxes.
  Tensor kept;
};

struct SuppressionRule {
  Expr least_score;      ///< A candidate's score exceeds it.
  Expr most_overlap;     ///< As intersection over union.
  bool centred = false;  ///< A box is a centre and two sizes, not two corners.
};

/// Greedy non-maximum suppression of boxes[image, box, 4] in each class of scores[image, class, box].
Suppression suppress(Node& node, const Tensor& boxes, const Tensor& scores, const SuppressionRule& rule);

}  // namespace stoker::ops
