// Attention's products on mma.sync, in each precision.
#pragma once

#include "cuda/kernels/mma.cuh"

namespace stoker::kernels {

/// A fragment, made ready to be multiplied.
///
/// Under Config::kFullPrecision an f32 is the sum of two TF32s, which hold 22 bits of it between them. Three products
/// of those parts are quicker than one product on multiply-adds.
template <class Config>
class Factor {
 public:
  STOKER_DEVICE explicit Factor(const Fragment& stored) : high_(stored) {
    if constexpr (scalar::kSame<T, f32>) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        high_.words[i] = round_to_tf32(stored.words[i]);
        low_.words[i] = bit_cast<u32>(bit_cast<f32>(stored.words[i]) - bit_cast<f32>(high_.words[i]));
      }
    }
  }

  /// Adds its product with `b`, as `mma` does.
  STOKER_DEVICE void multiply(const Factor& b, Sums& sums) const {
    if constexpr (Config::kFullPrecision) {
      // The tensor cores truncate as they add, so a long sum would drift if it stayed in them.
      Sums part = {};
      mma<T>(part, low_, b.high_);
      mma<T>(part, high_, b.low_);
      mma<T>(part, high_, b.high_);
#pragma unroll
      for (int i = 0; i < 8; ++i) sums.values[i] += part.values[i];
    } else {
      mma<T>(sums, high_, b.high_);
    }
  }

 private:
  using T = typename Config::Element;

  Fragment high_, low_;
};

}  // namespace stoker::kernels
