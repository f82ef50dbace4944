#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/dtype.h"

namespace stoker {

using Extents = std::vector<int64_t>;

/// The number of elements. Throws if an extent is negative or the product overflows.
int64_t element_count(std::span<const int64_t> extents);

/// "1x3x224x224", or "scalar".
std::string to_string(std::span<const int64_t> extents);

/// A dense row-major tensor in host memory. The data may lie in a mapped file, at any alignment.
struct HostTensor {
  DType dtype = DType::f32;
  Extents shape;
  Bytes data;

  int64_t count() const { return element_count(shape); }
};

}  // namespace stoker
