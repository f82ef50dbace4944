// Winograd's F(4x4, 3x3): a 3x3 convolution of 4x4 pixels in 36 products instead of 144. Both operands are taken as
// polynomials and evaluated at six points on each axis, and the result is interpolated from the products there.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace stoker::cpu::winograd {

constexpr int kOutputs = 4;  ///< Along a side of a patch.
constexpr int kInputs = 6;
constexpr int kPoints = kInputs * kInputs;

/// Rows of floats, each a whole number of vectors.
struct Planes {
  float* first;
  int64_t pitch;

  float* operator[](int64_t plane) const { return first + plane * pitch; }
};

struct Transforms {
  explicit Transforms(Isa isa);

  /// From 9 taps to kPoints.
  void (*weights)(Planes taps, Planes points, int64_t count);
  /// From kInputs x kInputs pixels to kPoints. `energy` is the sum of their squares.
  void (*inputs)(const float* const* pixels, Planes points, int64_t count, float& energy);
  /// From kPoints to kOutputs lines, each of kOutputs pixels of `count` sums. It clears `finite` unless all are.
  void (*outputs)(Planes points, Planes lines, int64_t count, bool& finite);
};

}  // namespace stoker::cpu::winograd
