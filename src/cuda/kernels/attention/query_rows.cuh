// The running softmax of attention, over scores that lie in a warp's accumulators.
#pragma once

#include "cuda/kernels/attention/operands.cuh"
#include "cuda/kernels/mma_tile.cuh"

namespace stoker::kernels {

/// The least that is not below `x`.
constexpr f32 power_of_two_from(f32 x) {
  f32 power = 0x1p-126F;
  while (power < x) power *= 2;
  return power;
}

/// What a warp knows of 16 queries as it steps through the keys.
///
/// A key's weight is exp(score - reference). A row's reference trails its greatest score, and need only catch up when a
/// weight would overflow f16. So most steps take no maximum, make no shuffle and do not rescale the sums.
template <class Config, int kValueBlocks>
class QueryRows {
 public:
  using T = typename Config::Element;

  static constexpr bool kQuantises = sizeof(typename Config::Result) == 1;
  static constexpr int kKeyBlocks = Config::kKeyBlocks;
  /// The depth of a fragment, and the fragments that a step's keys fill.
  static constexpr int kFragmentDepth = 2 * kChunk<T>, kKeyFragments = 16 * kKeyBlocks / kFragmentDepth;

  using Operands = AttentionOperands<Config>;
  using Scores = Sums[kKeyBlocks];

  /// Of one step.
  struct Weights {
    Fragment blocks[kKeyFragments];  ///< Operand `a` of the product with the values.
    f32 totals[2];                   ///< Of this lane's part of its two rows.

    STOKER_DEVICE bool may_have_overflowed() const { return (totals[0] > 0x1p15F) | (totals[1] > 0x1p15F); }
  };

  Sums sums[kValueBlocks] = {};  ///< Of the weighted values.

  /// The key whose weight lies at this depth. Weights of f32 stay in the lanes that computed them, which puts the even
  /// keys of each eight first.
  static STOKER_DEVICE int key_at_depth(u32 depth) {
    return kHalf<T> ? depth : depth / 8 * 8 + depth % 4 * 2 + depth / 4 % 2;
  }

  static STOKER_DEVICE f32 weight(f32 score, f32 reference) { return quick_exp2((score - reference) * kToExponent); }

  /// What a row's sums are multiplied by in the end.
  static STOKER_DEVICE f32 normalizer(const Operands& in, f32 total) {
    const f32 factor = kQuantises ? *in.factor : 1;
    return (Config::kZeroMaskedRows || in.keys == 0) && total == 0 ? 0 : __fdividef(factor, total);
  }

  STOKER_DEVICE f32 reference(int half) const { return references_[half]; }

  STOKER_DEVICE f32 total(int half) const {
    const f32 pair = totals_[half] + __shfl_xor_sync(kAllLanes, totals_[half], 1);
    return pair + __shfl_xor_sync(kAllLanes, pair, 2);
  }

  /// Comes well before `add_mask`, to hide its latency.
  STOKER_DEVICE void load_mask(const Operands& in, const Query& first, int first_key) {
    if constexpr (Config::kMasked) {
#pragma unroll
      for (int half = 0; half < kMaskRows; ++half) {
        const int row = Config::kMaskPerQuery ? min(first.row + Sums::row(half), in.queries - 1) : 0;
#pragma unroll
        for (int slot = 0; slot < 4 * kKeyBlocks; slot += kMaskWidth) {
          const int key = first_key + Sums::column(slot);
          MaskPack& pack = mask_[half][slot / kMaskWidth] = {};
          if (key < in.keys) pack = *reinterpret_cast<const MaskPack*>(in.mask.at({first.batch, first.head, row}, key));
        }
      }
    }
  }

  /// Makes scores of the products q k'.
  STOKER_DEVICE void add_mask(Scores& scores) const {
    if constexpr (!Config::kRawScores) {
      for_each(scores, [&](f32& score, int half, int slot) {
        const f32 mask =
            Config::kMasked ? convert<f32>(mask_[half % kMaskRows][slot / kMaskWidth].at[slot % kMaskWidth]) : 0;
        score = fmaf(score, Config::kScale, mask);
      });
    }
  }

  /// By the references as they stand. The weights are of no use if they may have overflowed.
  STOKER_DEVICE Weights weigh_hopefully(const Scores& scores) const {
    Weights weights;
#pragma unroll
    for (int block = 0; block < kKeyBlocks; ++block) {
      Sums wide;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int half = i % 2, slot = i / 2;
        const f32 score = scores[block].at(half, slot), reference = references_[half];
        const f32 result = wide.at(half, slot) =
            Config::kRawScores ? raw_weight(score, reference) : weight(score, reference);
        weights.totals[half] = block == 0 && slot == 0 ? result : weights.totals[half] + result;
      }
      if constexpr (kHalf<T>) {
        weights.blocks[block] = narrow<T>(wide);
      } else {
#pragma unroll
        for (int i = 0; i < 8; ++i)
          weights.blocks[2 * block + i / 4].words[i % 4] = bit_cast<u32>(wide.at(i % 2, i / 2));
      }
    }
    return weights;
  }

  /// Hides the keys from `first_key` on that the queries from `first` on do not see.
  static STOKER_DEVICE void hide_unseen(Scores& scores, const Operands& in, const Query& first, int first_key) {
    for_each(scores, [&](f32& score, int half, int slot) {
      if (Sums::column(slot) >= in.keys_seen_by(first.row + Sums::row(half)) - first_key)
        score = bit_cast<f32>(0xFF800000U);  // -inf
    });
  }

  /// Raises the references first.
  STOKER_DEVICE Weights weigh_carefully(const Scores& scores) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const f32 top = fmaxf(references_[half], greatest(scores, half));
      scale_row(half, weight(references_[half], top));
      references_[half] = top;
    }
    return weigh_hopefully(scores);
  }

  /// Goes with adding the weighted values to the sums.
  STOKER_DEVICE void count(const Weights& weights) {
#pragma unroll
    for (int half = 0; half < 2; ++half) totals_[half] += weights.totals[half];
  }

  STOKER_DEVICE void store(const Operands& in, const Query& first) {
#pragma unroll
    for (int half = 0; half < 2; ++half) scale_row(half, normalizer(in, total(half)));
#pragma unroll
    for (int block = 0; block < kValueBlocks; ++block) {
      if constexpr (kQuantises) {
        if (block % 2 == 0) write_levels(in, first, block);
      } else if constexpr (kHalf<T>) {
        write(in, first + Run::row(), 16 * block + Run::column(), Run::of(narrow<T>(sums[block])));
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int half = i / 2, slot = i % 2 * 2;
          const Pack<f32, 2> pair{{sums[block].at(half, slot), sums[block].at(half, slot + 1)}};
          write(in, first + Sums::row(half), 16 * block + Sums::column(slot), bit_cast<Pack<u32, 2>>(pair));
        }
      }
    }
  }

 private:
  static constexpr int kMaskRows = Config::kMaskPerQuery ? 2 : 1, kMaskWidth = Config::kMaskWidth;
  static constexpr f32 kToExponent = 1.44269504088896341 * (Config::kRawScores ? Config::kScale : 1);
  /// Finite even as an exponent, so that scores of -inf weigh 0 and not NaN.
  static constexpr f32 kLowest = -0x1.FFFFFEp127 / (Config::kRawScores ? 1 + 2 * kToExponent : 1);

  using MaskPack = Pack<typename Config::MaskElement, kMaskWidth>;

  template <int kCount>
  static STOKER_DEVICE void write(const Operands& in, const Query& query, int column, const Pack<u32, kCount>& words) {
    if (query.row < in.queries && column < Config::kValueDepth) store_words<kCount>(in.out.at(query, column), words.at);
  }

  /// Two blocks at once, so that the lanes of a quad fill a sector of each row.
  STOKER_DEVICE void write_levels(const Operands& in, const Query& first, int block) const {
    using Level = typename Config::Result;
    u32 pairs[4] = {};  // of the upper row and of the lower
#pragma unroll
    for (int i = 0; i < 4 && block + i / 2 < kValueBlocks; ++i) {
      const f32* four = sums[block + i / 2].values + i % 2 * 4;
      pairs[i] = prepend_levels<Level>(four[0], four[1], prepend_levels<Level>(four[2], four[3], 0));
    }
    transpose_quad(pairs);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto word = [&](int i) { return (pairs[i] >> 16 * half & 0xFFFF) | pairs[i + 1] >> 16 * half << 16; };
      write(in, first + Sums::row(half), 16 * block + threadIdx.x % 4 * 8, Pack<u32, 2>{{word(0), word(2)}});
    }
  }

  /// Calls `visit(element, half, slot)`, where Sums::row and Sums::column give the element's position.
  template <int kBlocks, class Visit>
  static STOKER_DEVICE void for_each(Sums (&blocks)[kBlocks], const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 8 * kBlocks; ++i) visit(blocks[i / 8].at(i % 2, i / 2 % 4), i % 2, i / 2);
  }

  static STOKER_DEVICE f32 greatest(const Scores& scores, int half) {
    f32 top = 0;
#pragma unroll
    for (int block = 0; block < kKeyBlocks; ++block) {
      const auto pair = [&](int slot) { return fmaxf(scores[block].at(half, slot), scores[block].at(half, slot + 1)); };
      top = block == 0 ? fmaxf(pair(0), pair(2)) : fmaxf(top, fmaxf(pair(0), pair(2)));
    }
    top = fmaxf(top, __shfl_xor_sync(kAllLanes, top, 1));
    return fmaxf(top, __shfl_xor_sync(kAllLanes, top, 2));
  }

  /// `weight` in one multiply-add, which would overflow on a mask's lowest values.
  ///
  /// It rounds the reference's exponent, and a huge one by more than f16 can take. So that is made exact, by a power of
  /// two for a factor. Scores of such a size either tie or are too far apart for the factor to matter.
  static STOKER_DEVICE f32 raw_weight(f32 score, f32 reference) {
    constexpr f32 kExact = power_of_two_from(kToExponent);
    const f32 factor = fabsf(reference) < 0x1p27F / kToExponent ? kToExponent : kExact;
    return quick_exp2(fmaf(score, factor, -reference * factor));
  }

  STOKER_DEVICE void scale_row(int half, f32 factor) {
    totals_[half] *= factor;
    for_each(sums, [&](f32& sum, int its_half, int) {
      if (its_half == half) sum *= factor;
    });
  }

  f32 references_[2] = {kLowest, kLowest};
  f32 totals_[2] = {};  ///< Of this lane's weights.
  MaskPack mask_[kMaskRows][4 * kKeyBlocks / kMaskWidth];
};

}  // namespace stoker::kernels
