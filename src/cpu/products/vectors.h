#pragma once

#include <cstring>

namespace stoker::cpu {

/// A vector of floats. It must not be a parameter or a result by value: how those are passed depends on the
/// instruction set.
template <int kLanes>
struct Floats {
  using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;

  // The address need be no more aligned than a float.
  static void load(Vector& vector, const float* first) { std::memcpy(&vector, first, sizeof vector); }
  static void store(const Vector& vector, float* first) { std::memcpy(first, &vector, sizeof vector); }
};

}  // namespace stoker::cpu
