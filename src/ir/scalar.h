// What each scalar operation means. The host compiler and NVRTC both compile this file, so it includes nothing on the
// device. Every function is total: no operand traps or is undefined.
#pragma once

#ifdef __CUDACC_RTC__
#define STOKER_SCALAR __device__ __forceinline__
#else
#include <math.h>  // NOLINT(modernize-deprecated-headers): the device has these overloads in the global namespace too
#define STOKER_SCALAR inline
#endif

// X(name, arity, operand types, result). Operands are of one type, but for the condition of `select`.
#define STOKER_SCALAR_OPS(X)          \
  X(add, 2, number, same)             \
  X(sub, 2, number, same)             \
  X(mul, 2, number, same)             \
  X(div, 2, number, same)             \
  X(floor_div, 2, integer, same)      \
  X(mod, 2, integer, same)            \
  X(rem, 2, number, same)             \
  X(min, 2, number, same)             \
  X(max, 2, number, same)             \
  X(pow, 2, number, same)             \
  X(neg, 1, number, same)             \
  X(abs, 1, number, same)             \
  X(floor, 1, real, same)             \
  X(ceil, 1, real, same)              \
  X(round, 1, real, same)             \
  X(sqrt, 1, real, same)              \
  X(exp, 1, real, same)               \
  X(log, 1, real, same)               \
  X(log1p, 1, real, same)             \
  X(sin, 1, real, same)               \
  X(cos, 1, real, same)               \
  X(tanh, 1, real, same)              \
  X(erf, 1, real, same)               \
  X(sigmoid, 1, real, same)           \
  X(gelu, 1, real, same)              \
  X(is_nan, 1, real, boolean)         \
  X(less, 2, number, boolean)         \
  X(less_equal, 2, number, boolean)   \
  X(equal, 2, any, boolean)           \
  X(logical_not, 1, boolean, boolean) \
  X(logical_and, 2, boolean, boolean) \
  X(logical_or, 2, boolean, boolean)  \
  X(select, 3, any, same)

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

/// Converts between any two element types. Reals round to nearest; integers wrap; a real becomes an integer by
/// truncating and saturating to 64 bits, with NaN as 0, and then wrapping.
template <class To, class From>
STOKER_SCALAR To convert(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kSame<From, f16> || kSame<From, bf16>) {
    return convert<To>(widen(x));
  } else if constexpr (kSame<To, f16>) {
    return to_f16(static_cast<f32>(x));
  } else if constexpr (kSame<To, bf16>) {
    return to_bf16(static_cast<f32>(x));
  } else if constexpr (kReal<From> && kSame<To, u64>) {
    return x >= From(0x1p64) ? ~u64{0} : x >= 0 ? static_cast<u64>(x) : static_cast<u64>(convert<i64>(x));
  } else if constexpr (kReal<From> && !kReal<To> && !kSame<To, bool>) {
    constexpr i64 kMost = 0x7FFFFFFFFFFFFFFF;
    return static_cast<To>(x != x ? 0 : x >= From(0x1p63) ? kMost : x <= From(-0x1p63) ? -kMost - 1 : i64(x));
  } else {
    return static_cast<To>(x);
  }
}

// Integers wrap. Kernels use i32 only for values whose bounds rule that out.
template <class T>
STOKER_SCALAR T add(T a, T b) {
  if constexpr (kSame<T, i64>) return static_cast<T>(u64(a) + u64(b));
  return a + b;
}
template <class T>
STOKER_SCALAR T sub(T a, T b) {
  if constexpr (kSame<T, i64>) return static_cast<T>(u64(a) - u64(b));
  return a - b;
}
template <class T>
STOKER_SCALAR T mul(T a, T b) {
  if constexpr (kSame<T, i64>) return static_cast<T>(u64(a) * u64(b));
  return a * b;
}
template <class T>
STOKER_SCALAR T neg(T x) {
  if constexpr (kReal<T>) return -x;
  return sub(T{0}, x);
}
template <class T>
STOKER_SCALAR T abs(T x) {
  if constexpr (kReal<T>)
    return ::fabs(x);
  else
    return kSigned<T> && x < T{1} ? neg(x) : x;
}

/// Integers truncate, and an integer divided by zero is zero.
template <class T>
STOKER_SCALAR T div(T a, T b) {
  if constexpr (kReal<T>) return a / b;
  return b == 0 ? 0 : kSigned<T> && b == T(-1) ? neg(a) : a / b;
}
/// The remainder of `div`, with the sign of `a`. An integer's remainder by zero is zero.
template <class T>
STOKER_SCALAR T rem(T a, T b) {
  if constexpr (kReal<T>)
    return ::fmod(a, b);
  else
    return b == 0 || (kSigned<T> && b == T(-1)) ? 0 : a % b;
}
template <class T>
STOKER_SCALAR bool rounds_up(T a, T b) {
  if constexpr (kSigned<T>) return rem(a, b) != 0 && (a < 0) != (b < 0);
  return false;
}
template <class T>
STOKER_SCALAR T floor_div(T a, T b) {
  return div(a, b) - (rounds_up(a, b) ? 1 : 0);
}
/// The remainder of `floor_div`, with the sign of `b`.
template <class T>
STOKER_SCALAR T mod(T a, T b) {
  return rem(a, b) + (rounds_up(a, b) ? b : 0);
}

// NaN wins a minimum or a maximum.
template <class T>
STOKER_SCALAR T min(T a, T b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (kSame<T, f32>) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a < b || a != a ? a : b;
}
template <class T>
STOKER_SCALAR T max(T a, T b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (kSame<T, f32>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a > b || a != a ? a : b;
}

template <class T>
STOKER_SCALAR T pow(T base, T exponent) {
  if constexpr (kReal<T>) {
    return ::pow(base, exponent);
  } else {
    T result = 1;
    for (u64 bits = abs(exponent); bits != 0; bits >>= 1, base = mul(base, base))
      if (bits & 1) result = mul(result, base);
    return kSigned<T> && exponent < T{1} ? div(T{1}, result) : result;
  }
}

#define STOKER_LIBM(name, function) \
  template <class T>                \
  STOKER_SCALAR T name(T x) {       \
    return ::function(x);           \
  }
STOKER_LIBM(floor, floor)
STOKER_LIBM(ceil, ceil)
STOKER_LIBM(round, rint)
STOKER_LIBM(sqrt, sqrt)
STOKER_LIBM(exp, exp)
STOKER_LIBM(log, log)
STOKER_LIBM(log1p, log1p)
STOKER_LIBM(sin, sin)
STOKER_LIBM(cos, cos)
STOKER_LIBM(tanh, tanh)
STOKER_LIBM(erf, erf)
#undef STOKER_LIBM

template <class T>
STOKER_SCALAR T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}
template <class T>
STOKER_SCALAR T gelu(T x) {
  return T(0.5) * x * (1 + erf(x * T(0.70710678118654752)));
}

template <class T>
STOKER_SCALAR bool is_nan(T x) {
  return x != x;
}
template <class T>
STOKER_SCALAR bool less(T a, T b) {
  return a < b;
}
template <class T>
STOKER_SCALAR bool less_equal(T a, T b) {
  return a <= b;
}
template <class T>
STOKER_SCALAR bool equal(T a, T b) {
  return a == b;
}
STOKER_SCALAR bool logical_not(bool x) { return !x; }
STOKER_SCALAR bool logical_and(bool a, bool b) { return a && b; }
STOKER_SCALAR bool logical_or(bool a, bool b) { return a || b; }
template <class T>
STOKER_SCALAR T select(bool condition, T a, T b) {
  return condition ? a : b;
}

}  // namespace stoker::scalar
