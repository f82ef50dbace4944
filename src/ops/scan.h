#pragma once

#include "ops/node.h"

namespace stoker::ops {

/// Each element combined with all that come before it on the axis: with `add`, the prefix sums. The work is linear.
Tensor scan(Node& node, const Tensor& x, int axis, Op combiner);

}  // namespace stoker::ops
