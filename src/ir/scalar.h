// What each scalar operation means. The host compiler and NVRTC both compile this file, so it includes no library on
// the device. Every function is total: no operand traps or is undefined.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>  // NOLINT(modernize-deprecated-headers): the device has these overloads in the global namespace too
#endif

#include "ir/elements.h"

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
  X(bit_and, 2, integer, same)        \
  X(bit_or, 2, integer, same)         \
  X(bit_xor, 2, integer, same)        \
  X(shift_left, 2, integer, same)     \
  X(shift_right, 2, integer, same)    \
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
  X(asin, 1, real, same)              \
  X(acos, 1, real, same)              \
  X(atan, 1, real, same)              \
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

template <class T>
STOKER_SCALAR T bit_and(T a, T b) {
  return a & b;
}
template <class T>
STOKER_SCALAR T bit_or(T a, T b) {
  return a | b;
}
template <class T>
STOKER_SCALAR T bit_xor(T a, T b) {
  return a ^ b;
}
// A count that is negative or too large shifts every bit out. Signed integers keep their sign on the way right.
template <class T>
STOKER_SCALAR T shift_left(T x, T count) {
  return u64(count) < 8 * sizeof(T) ? static_cast<T>(u64(x) << count) : 0;
}
template <class T>
STOKER_SCALAR T shift_right(T x, T count) {
  return u64(count) < 8 * sizeof(T) ? x >> count : x >> (8 * sizeof(T) - 1) >> 1;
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
STOKER_LIBM(asin, asin)
STOKER_LIBM(acos, acos)
STOKER_LIBM(atan, atan)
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
