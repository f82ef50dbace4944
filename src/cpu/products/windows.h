#pragma once

#include <vector>

#include "cpu/products/float_operand.h"
#include "cpu/products/streams.h"

namespace stoker::cpu {

/// Where the terms of each row of a Product's a lie, in one run. A matrix's row is one segment. A convolution's has a
/// segment for each tap, or for each line of taps if those are adjacent in memory and too short by themselves.
class Windows {
 public:
  /// `channels` of each pixel are read.
  Windows(const ir::Window& window, const FloatOperand::Sized& a, std::span<const int64_t> symbols, int64_t channels,
          bool joinable);

  int64_t segments() const { return std::ssize(offsets_); }
  int64_t length() const { return joined_ * channels_; }
  /// The most scratch that `gather` needs for each row.
  int64_t bytes_per_row() const { return segments() * (8 + (joined_ > 1 ? 4 * length() : 0)); }

  /// The start of each [row, segment] of a matrix or a group. It lasts until the thread gathers again.
  const float* const* gather(int64_t batch, Range rows) const;

  /// What the rows this far on will read for the first time, shared out among the product's columns.
  Traffic ahead(int64_t rows, int64_t columns) const;

 private:
  struct Axis {
    int64_t before, stride, input, output, pitch;
    int64_t reach;  ///< From the first tap to the last.
  };

  /// For a pixel whose window starts at `corner` and is not all inside the image. It may use up some of `patches`.
  const float* clipped(int64_t origin, std::span<const int64_t> corner, int64_t segment, const float* zeros,
                       float*& patches) const;

  const FloatOperand::Sized& a_;
  int64_t channels_;
  int64_t joined_ = 1;  ///< The taps in a segment.
  std::vector<Axis> axes_;
  std::vector<int64_t> offsets_{0};  ///< Of each segment, from the window's corner.
  std::vector<int64_t> taps_;        ///< [segment, axis]: the same, as positions.
};

}  // namespace stoker::cpu
