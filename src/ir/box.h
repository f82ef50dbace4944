// The boxes that Suppress compares. Like scalar.h, this is compiled for the host and the device.
#pragma once

#include "ir/scalar.h"

namespace stoker::scalar {

struct alignas(16) Box {
  f32 low[2];
  f32 high[2];
};

/// Intersection over union. It is NaN for two boxes without area.
STOKER_SCALAR f32 overlap(const Box& a, const Box& b) {
  f32 shared = 1, area_a = 1, area_b = 1;
  for (int axis = 0; axis < 2; ++axis) {
    shared *= max(min(a.high[axis], b.high[axis]) - max(a.low[axis], b.low[axis]), 0.0F);
    area_a *= a.high[axis] - a.low[axis];
    area_b *= b.high[axis] - b.low[axis];
  }
  return shared / (area_a + area_b - shared);
}

/// The elements of Suppress's last operand.
struct SuppressionLimits {
  f64 least_score;   ///< A candidate's score exceeds it.
  f64 most_overlap;  ///< Of a box that is kept with any better one that is.
  f64 most_kept;     ///< In each row.
};

}  // namespace stoker::scalar
