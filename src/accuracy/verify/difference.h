#pragma once

#include <cstdint>
#include <span>

#include "base/host_tensor.h"

namespace stoker::accuracy {

struct Difference {
  /// The largest difference, as a share of the largest wanted magnitude; for integers, the share that differ.
  /// Infinite if the shapes differ, or if a value is not finite that should be.
  double error = 0;
  double cosine = 1;
  int64_t not_finite = 0;  ///< Of those that should be finite.
};

Difference difference(std::span<const double> got, std::span<const double> wanted);
Difference difference(const HostTensor& got, const HostTensor& wanted);

/// Whether the value is a mask's fill, or an infinity, and so no measure of its tensor's size.
bool is_fill(double value);

}  // namespace stoker::accuracy
