// Loads and stores of adjacent elements, for generated code.
#pragma once

#include "cuda/kernels/common.cuh"

/// Runs the statement for each `lane` of a vector.
#define STOKER_LANES(count) _Pragma("unroll") for (int lane = 0; lane < (count); ++lane)

namespace stoker::kernels {

#ifndef STOKER_EMULATED

/// One instruction, which a plain assignment often is not.
template <int kWords>
STOKER_DEVICE void store_words(void* to, const u32* words) {
  if constexpr (kWords == 1) {
    asm volatile("st.global.b32 [%0], %1;" ::"l"(to), "r"(words[0]) : "memory");
  } else if constexpr (kWords == 2) {
    asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(to), "r"(words[0]), "r"(words[1]) : "memory");
  } else {
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(words[0]), "r"(words[1]), "r"(words[2]),
                 "r"(words[3])
                 : "memory");
  }
}

#endif

/// Two reals as adjacent 16-bit elements.
template <class T>
STOKER_DEVICE u32 narrow_pair(f32 first, f32 second) {
#if !defined(STOKER_EMULATED) && __CUDA_ARCH__ >= 800
  u32 word;
  if constexpr (scalar::kSame<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
  }
  return word;
#else
  return convert<T>(first).bits | u32{convert<T>(second).bits} << 16;
#endif
}

template <class T>
inline constexpr bool kHalf = scalar::kSame<T, f16> || scalar::kSame<T, bf16>;

/// Elements that were loaded one by one.
template <class T, int kCount>
struct Gathered {
  T at[kCount];

  STOKER_DEVICE T operator[](int lane) const { return at[lane]; }
};

/// Adjacent elements, loaded together from an address that is aligned to their size, or to 16 bytes.
template <class T, int kCount>
struct Loaded {
  Pack<T, kCount> elements;

  STOKER_DEVICE void read(const T* from) { elements = *reinterpret_cast<const Pack<T, kCount>*>(from); }
  STOKER_DEVICE T operator[](int lane) const { return elements.at[lane]; }
};

/// Pairs of halves stay whole words until they are used, and so take half the registers.
template <class T, int kCount>
requires(kHalf<T>&& kCount > 1) struct Loaded<T, kCount> {
  Pack<u32, kCount / 2> words;

  STOKER_DEVICE void read(const T* from) { words = *reinterpret_cast<const Pack<u32, kCount / 2>*>(from); }
  STOKER_DEVICE T operator[](int lane) const {
#ifdef STOKER_EMULATED
    return {static_cast<u16>(words.at[lane / 2] >> lane % 2 * 16)};
#else
    u16 halves[2];
    asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(words.at[lane / 2]));
    return {halves[lane % 2]};
#endif
  }
};

/// So do fours of bytes.
template <class T, int kCount>
requires(sizeof(T) == 1 && kCount >= 4) struct Loaded<T, kCount> {
  Pack<u32, kCount / 4> words;

  STOKER_DEVICE void read(const T* from) { words = *reinterpret_cast<const Pack<u32, kCount / 4>*>(from); }
  STOKER_DEVICE T operator[](int lane) const { return scalar::decode<T>(words.at[lane / 4] >> lane % 4 * 8 & 0xFF); }
};

/// An i8 or u8 element, as a real.
template <class Elements>
STOKER_DEVICE f32 real_at(const Elements& elements, int lane) {
#ifndef STOKER_EMULATED
  if constexpr (requires { elements.words; }) {
    // 2^23 plus a byte has the byte for its low bits, and a sum is quicker than a conversion.
    constexpr u32 kOffset = scalar::kSame<decltype(elements[0]), i8> ? 128 : 0;
    const u32 raised = __byte_perm(elements.words.at[lane / 4] ^ kOffset * 0x01010101, 0x4B000000, 0x7650 + lane % 4);
    return bit_cast<f32>(raised) - (0x1p23F + kOffset);
  }
#endif
  return elements[lane];
}

template <int kWords>
STOKER_DEVICE void store_pack(void* to, const Pack<u32, kWords>& words) {
  constexpr int kAtOnce = kWords < 4 ? kWords : 4;
  STOKER_LANES(kWords / kAtOnce)
  store_words<kAtOnce>(static_cast<u32*>(to) + lane * kAtOnce, words.at + lane * kAtOnce);
}

/// Converts the values and stores them side by side, at an address aligned as for `Loaded`.
template <class T, class Value, int kCount>
STOKER_DEVICE void store_vector(T* to, const Value (&values)[kCount]) {
  constexpr int kWords = sizeof(T) * kCount / 4;

  if constexpr (kWords == 0) {
    STOKER_LANES(kCount) to[lane] = convert<T>(values[lane]);
  } else {
    Pack<u32, kWords> words;
    if constexpr (kHalf<T>) {
      STOKER_LANES(kWords) words.at[lane] = narrow_pair<T>(values[2 * lane], values[2 * lane + 1]);
    } else {
      Pack<T, kCount> elements;
      STOKER_LANES(kCount) elements.at[lane] = convert<T>(values[lane]);
      words = bit_cast<Pack<u32, kWords>>(elements);
    }
    store_pack(to, words);
  }
}

}  // namespace stoker::kernels
