// The running softmax of attention, over scores that lie in a warp's accumulators.
#pragma once

#include "cuda/kernels/mma_tile.cuh"

namespace stoker::kernels {

/// Turns scores into weights, 16 rows at a time and a few keys after another.
///
/// A weight is exp(score - reference). A row's reference trails its greatest score, and need only catch up when a
/// weight would overflow f16. So most steps take no maximum, make no shuffle and do not rescale the sums.
///
/// With `Config::kRawScores`, scores are products that still lack their positive scale, and each weight costs one
/// multiply-add and one exponential. Otherwise they may be as low as a mask makes them, where scaling would overflow.
template <class Config>
struct SoftmaxRows {
  static constexpr f32 kGreatestWeight = 0x1p15F;
  static constexpr f32 kToExponent = 1.44269504088896341 * (Config::kRawScores ? Config::kScale : 1);
  /// Finite, so that scores of -inf weigh 0 and not NaN.
  static constexpr f32 kLowest = -0x1.FFFFFEp127 / (Config::kRawScores ? 1 + 2 * kToExponent : 1);

  f32 reference[2] = {kLowest, kLowest};
  f32 total[2] = {0, 0};  ///< Of this lane's weights.

  /// The score of a key that is not there: -inf.
  static STOKER_DEVICE f32 excluded() { return bit_cast<f32>(0xFF800000U); }

  static STOKER_DEVICE f32 weight(f32 score, f32 reference) { return quick_exp2((score - reference) * kToExponent); }

  /// What a row's weighted sums are multiplied by in the end.
  static STOKER_DEVICE f32 normalizer(f32 total) {
    return Config::kZeroMaskedRows && total == 0 ? 0 : __fdividef(1, total);
  }

  /// Whether one of the lane's weights since `before` may have been too great.
  STOKER_DEVICE bool overflowed_since(const SoftmaxRows& before) const {
    return (total[0] - before.total[0] > kGreatestWeight) | (total[1] - before.total[1] > kGreatestWeight);
  }

  /// Raises the references to the greatest scores, and shrinks what has been summed so far to match.
  template <int kBlocks, int kValueBlocks>
  STOKER_DEVICE void catch_up(const Sums (&scores)[kBlocks], Sums (&sums)[kValueBlocks]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      f32 top = fmaxf(reference[half], greatest(scores, half));
      top = fmaxf(top, __shfl_xor_sync(kAllLanes, top, 1));
      top = fmaxf(top, __shfl_xor_sync(kAllLanes, top, 2));
      const f32 factor = weight(reference[half], top);
      reference[half] = top;
      total[half] *= factor;
      scale_row(sums, half, factor);
    }
  }

  /// The weights of the scores, as operand `a` of the product with the values.
  STOKER_DEVICE Fragment weigh(Sums scores) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (f32& score : scores.at[half]) {
        score = Config::kRawScores ? quick_exp2(fmaf(score, kToExponent, -reference[half] * kToExponent))
                                   : weight(score, reference[half]);
        total[half] += score;
      }
    }
    return narrow<typename Config::Element>(scores);
  }

  STOKER_DEVICE f32 row_total(int half) const {
    const f32 pair = total[half] + __shfl_xor_sync(kAllLanes, total[half], 1);
    return pair + __shfl_xor_sync(kAllLanes, pair, 2);
  }

  template <int kValueBlocks>
  STOKER_DEVICE void normalize(Sums (&sums)[kValueBlocks]) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) scale_row(sums, half, normalizer(row_total(half)));
  }

 private:
  template <int kBlocks>
  static STOKER_DEVICE f32 greatest(const Sums (&scores)[kBlocks], int half) {
    const auto top_of = [](const f32(&four)[4]) { return fmaxf(fmaxf(four[0], four[1]), fmaxf(four[2], four[3])); };
    f32 top = top_of(scores[0].at[half]);
#pragma unroll
    for (int block = 1; block < kBlocks; ++block) top = fmaxf(top, top_of(scores[block].at[half]));
    return top;
  }

  template <int kValueBlocks>
  static STOKER_DEVICE void scale_row(Sums (&sums)[kValueBlocks], int half, f32 factor) {
#pragma unroll
    for (Sums& block : sums) {
#pragma unroll
      for (f32& sum : block.at[half]) sum *= factor;
    }
  }
};

}  // namespace stoker::kernels
