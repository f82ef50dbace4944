// The element types, and the conversions between them. Like scalar.h, this is compiled for the host and the device.
#pragma once

#ifdef __CUDACC_RTC__
#define STOKER_SCALAR __device__ __forceinline__
#else
#define STOKER_SCALAR inline
#endif

namespace stoker::scalar {

// Element types, under the names of the type table.
using boolean = bool;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

/// Which codes of a Minifloat are not numbers.
enum class Specials { ieee, nan_on_top, nan_for_minus_zero, none };

/// A real of at most 8 bits. Like every type narrower than a byte, it lies in the low bits of a byte of its own.
template <int kExponent, int kFraction, Specials kKind>
struct Minifloat {
  static constexpr int kFractionBits = kFraction;
  static constexpr Specials kSpecials = kKind;
  static constexpr u32 kBias = (1 << (kExponent - 1)) - (kKind == Specials::nan_for_minus_zero ? 0 : 1);
  static constexpr u32 kSign = 1 << (kExponent + kFraction);
  static constexpr u32 kLargest = kSign - 1 -
                                  (kKind == Specials::ieee         ? 1 << kFraction
                                   : kKind == Specials::nan_on_top ? 1
                                                                   : 0);

  u8 bits;
};
using f8e4m3 = Minifloat<4, 3, Specials::nan_on_top>;
using f8e4m3uz = Minifloat<4, 3, Specials::nan_for_minus_zero>;
using f8e5m2 = Minifloat<5, 2, Specials::ieee>;
using f8e5m2uz = Minifloat<5, 2, Specials::nan_for_minus_zero>;
using f6e2m3 = Minifloat<2, 3, Specials::none>;
using f6e3m2 = Minifloat<3, 2, Specials::none>;
using f4e2m1 = Minifloat<2, 1, Specials::none>;

/// 2 to the power of `bits` - 127, or NaN.
struct f8e8m0 {
  static constexpr u32 kLargest = 0xFE;

  u8 bits;
};

template <int kBits, bool kHasSign>
struct SmallInteger {
  static constexpr int kMask = (1 << kBits) - 1;

  u8 bits;
};
using i4 = SmallInteger<4, true>;
using u4 = SmallInteger<4, false>;
using i2 = SmallInteger<2, true>;
using u2 = SmallInteger<2, false>;

/// The types that C++ lacks. `widen` gives their values.
template <class T>
inline constexpr bool kEncoded = requires(T x) {
  x.bits;
};
template <class T>
inline constexpr bool kSmallInteger = requires {
  T::kMask;
};

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;
template <class T>
inline constexpr bool kReal = kSame<T, f32> || kSame<T, f64>;
template <class T>
inline constexpr bool kSigned = T(-1) < T(0);

template <class To, class From>
STOKER_SCALAR To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef __CUDACC_RTC__
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

STOKER_SCALAR f32 widen(bf16 x) { return bit_cast<f32>(u32{x.bits} << 16); }

STOKER_SCALAR bf16 to_bf16(f32 x) {
  const u32 bits = bit_cast<u32>(x);
  return {static_cast<u16>(x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
}

STOKER_SCALAR f32 widen(f16 x) {
#ifdef __CUDACC_RTC__
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  const u32 sign = (x.bits & 0x8000U) << 16;
  const u32 rest = (x.bits & 0x7FFFU) << 13;
  // The product rebiases the exponent, and normalises subnormals.
  return bit_cast<f32>(sign | (rest >= 0x0F800000 ? rest | 0x7F800000 : bit_cast<u32>(bit_cast<f32>(rest) * 0x1p112F)));
#endif
}

STOKER_SCALAR f16 to_f16(f32 x) {
#ifdef __CUDACC_RTC__
  f16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
  return narrow;
#else
  const u32 sign = bit_cast<u32>(x) >> 16 & 0x8000;
  const u32 rest = bit_cast<u32>(x) & 0x7FFFFFFF;
  const u32 subnormal =
      bit_cast<u32>(bit_cast<f32>(rest) + 0.5F) - 0x3F000000;  // the sum rounds to a multiple of 2^-24
  const u32 normal = (rest - 0x38000000 + 0xFFF + (rest >> 13 & 1)) >> 13;
  const u32 special = rest > 0x7F800000 ? 0x7E00 : 0x7C00;
  return {static_cast<u16>(sign | (rest >= 0x47800000 ? special : rest < 0x38800000 ? subnormal : normal))};
#endif
}

constexpr u32 kInfinityBits = 0x7F800000;
constexpr u32 kNanBits = 0x7FC00000;

template <int kExponent, int kFraction, Specials kSpecials>
STOKER_SCALAR f32 widen(Minifloat<kExponent, kFraction, kSpecials> x) {
  using T = decltype(x);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
  if constexpr (kSame<T, f8e4m3>) {
    u32 halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(u16{x.bits}));
    return widen(f16{static_cast<u16>(halves)});
  }
#endif
  const u32 sign = (x.bits & T::kSign) != 0 ? 0x80000000 : 0;
  const u32 rest = x.bits & (T::kSign - 1);
  if (kSpecials == Specials::nan_for_minus_zero && x.bits == T::kSign) return bit_cast<f32>(kNanBits);
  if (rest > T::kLargest)
    return bit_cast<f32>(sign | (kSpecials == Specials::ieee && rest == T::kLargest + 1 ? kInfinityBits : kNanBits));
  return bit_cast<f32>(sign | rest << (23 - kFraction)) * bit_cast<f32>((254 - T::kBias) << 23);
}

/// What is too large becomes infinity, or else NaN, or else the largest number. NaN becomes 0 in a type without it.
template <class T>
STOKER_SCALAR T to_minifloat(f32 x) {
  constexpr int kDropped = 23 - T::kFractionBits;
  constexpr u32 kLeastNormal = (128 - T::kBias) << 23;
  constexpr u32 kRounder = kLeastNormal + (kDropped << 23);  // a sum with it is a multiple of the least subnormal
  const u32 sign = bit_cast<u32>(x) >> 31 != 0 ? T::kSign : 0;
  const u32 rest = bit_cast<u32>(x) & 0x7FFFFFFF;
  const u32 subnormal = bit_cast<u32>(bit_cast<f32>(rest) + bit_cast<f32>(kRounder)) - kRounder;
  const u32 normal = (rest - ((127 - T::kBias) << 23) + (1 << (kDropped - 1)) - 1 + (rest >> kDropped & 1)) >> kDropped;
  const u32 code = rest < kLeastNormal ? subnormal : normal;
  if constexpr (T::kSpecials == Specials::nan_for_minus_zero) {
    return {static_cast<u8>(code > T::kLargest ? T::kSign : code == 0 ? 0 : sign | code)};
  } else if constexpr (T::kSpecials == Specials::none) {
    return {static_cast<u8>(x != x ? 0 : sign | (code > T::kLargest ? T::kLargest : code))};
  } else {
    return {static_cast<u8>(sign | (x != x ? T::kSign - 1 : code > T::kLargest ? T::kLargest + 1 : code))};
  }
}

STOKER_SCALAR f32 widen(f8e8m0 x) {
  return bit_cast<f32>(x.bits > f8e8m0::kLargest ? kNanBits : x.bits == 0 ? 0x00400000 : u32{x.bits} << 23);
}

/// The power of two that is nearest to the magnitude; a tie goes up.
STOKER_SCALAR f8e8m0 to_f8e8m0(f32 x) {
  const u32 rest = bit_cast<u32>(x) & 0x7FFFFFFF;
  return {static_cast<u8>(rest >= kInfinityBits ? 0xFF : rest < 0x00600000 ? 0 : (rest + 0x00400000) >> 23)};
}

template <int kBits, bool kHasSign>
STOKER_SCALAR i32 widen(SmallInteger<kBits, kHasSign> x) {
  constexpr int kSign = kHasSign ? 1 << (kBits - 1) : 0;
  return ((x.bits & decltype(x)::kMask) ^ kSign) - kSign;
}

/// Converts between any two element types. Reals round to nearest; integers wrap; a real becomes an integer by
/// truncating and saturating to 64 bits, with NaN as 0, and then wrapping. Out of the range of an integer type of
/// under 8 bits it becomes 0, as ONNX's tests expect.
template <class To, class From>
STOKER_SCALAR To convert(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kEncoded<From>) {
    return convert<To>(widen(x));
  } else if constexpr (kSame<To, f16>) {
    return to_f16(static_cast<f32>(x));
  } else if constexpr (kSame<To, bf16>) {
    return to_bf16(static_cast<f32>(x));
  } else if constexpr (kSame<To, f8e8m0>) {
    return to_f8e8m0(static_cast<f32>(x));
  } else if constexpr (kSmallInteger<To>) {
    const To wrapped{static_cast<u8>(convert<u8>(x) & To::kMask)};
    return kReal<From> && widen(wrapped) != convert<i64>(x) ? To{} : wrapped;
  } else if constexpr (kEncoded<To>) {
    return to_minifloat<To>(static_cast<f32>(x));
  } else if constexpr (kReal<From> && kSame<To, u64>) {
    return x >= From(0x1p64) ? ~u64{0} : x >= 0 ? static_cast<u64>(x) : static_cast<u64>(convert<i64>(x));
  } else if constexpr (kReal<From> && !kReal<To> && !kSame<To, bool>) {
    constexpr i64 kMost = 0x7FFFFFFFFFFFFFFF;
    return static_cast<To>(x != x ? 0 : x >= From(0x1p63) ? kMost : x <= From(-0x1p63) ? -kMost - 1 : i64(x));
  } else {
    return static_cast<To>(x);
  }
}

/// The bits of an element, as the low bits of a word.
template <class T>
STOKER_SCALAR u64 encode(T x) {
  if constexpr (kEncoded<T>)
    return x.bits;
  else if constexpr (kSame<T, f32>)
    return bit_cast<u32>(x);
  else if constexpr (kSame<T, f64>)
    return bit_cast<u64>(x);
  else
    return static_cast<u64>(x) & ~u64{0} >> (64 - 8 * sizeof(T));
}

template <class T>
STOKER_SCALAR T decode(u64 bits) {
  if constexpr (kEncoded<T>)
    return {static_cast<decltype(T::bits)>(bits)};
  else if constexpr (kSame<T, f32>)
    return bit_cast<f32>(static_cast<u32>(bits));
  else if constexpr (kSame<T, f64>)
    return bit_cast<f64>(bits);
  else
    return static_cast<T>(bits);
}

}  // namespace stoker::scalar
