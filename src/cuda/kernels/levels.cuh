// Quantising to i8, u8 and f8e4m3: rounding to the nearest level, and saturating.
#pragma once

#include "cuda/kernels/vectors.cuh"

namespace stoker::kernels {

/// Two levels, in the low half of a word whose high half was the low half of `later`.
template <class T>
STOKER_DEVICE u32 prepend_levels(f32 first, f32 second, u32 later) {
#ifndef STOKER_EMULATED
  // The assembler makes one instruction of each of these.
#define STOKER_PACK(type)                                                                                             \
  asm("{ .reg .s32 a, b; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; cvt.pack.sat." type ".s32.b32 %0, b, a, %0; }" \
      : "+r"(later)                                                                                                   \
      : "f"(first), "f"(second))
  if constexpr (scalar::kSame<T, i8>) STOKER_PACK("s8");
  if constexpr (scalar::kSame<T, u8>) STOKER_PACK("u8");
#undef STOKER_PACK
  if constexpr (!scalar::kEncoded<T>) return later;
#if __CUDA_ARCH__ >= 890
  asm("{ .reg .b16 low, high, unused; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1; mov.b32 {high, unused}, %0;"
      "mov.b32 %0, {low, high}; }"
      : "+r"(later)
      : "f"(first), "f"(second));
  return later;
#endif
#endif
  const auto code = [](f32 steps) -> u32 {
    constexpr f32 kLeast = scalar::kEncoded<T> ? -448 : scalar::kSame<T, i8> ? -128 : 0;
    constexpr f32 kMost = scalar::kEncoded<T> ? 448 : kLeast + 255;
    return scalar::encode(
        convert<T>(scalar::min(scalar::max(scalar::kEncoded<T> ? steps : scalar::round(steps), kLeast), kMost)));
  };
  return later << 16 | code(second) << 8 | code(first);
}

template <class T>
STOKER_DEVICE T nearest_level(f32 steps) {
  return scalar::decode<T>(prepend_levels<T>(steps, 0, 0));
}

/// As `store_vector`.
template <class T, int kCount>
STOKER_DEVICE void store_levels(T* to, const f32 (&steps)[kCount]) {
  if constexpr (kCount < 4) {
    STOKER_LANES(kCount) to[lane] = nearest_level<T>(steps[lane]);
  } else {
    Pack<u32, kCount / 4> words;
    STOKER_LANES(kCount / 4) {
      const f32* four = steps + 4 * lane;
      words.at[lane] = prepend_levels<T>(four[0], four[1], prepend_levels<T>(four[2], four[3], 0));
    }
    store_pack(to, words);
  }
}

}  // namespace stoker::kernels
