// CUDA's keywords and built-in functions, on the host. Every emulated kernel starts with this file.
//
// This folder comes before src/ on the include path. So a file here takes the place of the kernel header with the same
// path, and may `#include_next` that header to add only the functions that hold PTX.
#pragma once

#include <math.h>
#include <string.h>

#include "threads.h"

#define STOKER_FLOAT_OVERLOAD(name) \
  inline float name(float x) { return name##f(x); }
STOKER_FLOAT_OVERLOAD(ceil)
STOKER_FLOAT_OVERLOAD(cos)
STOKER_FLOAT_OVERLOAD(erf)
STOKER_FLOAT_OVERLOAD(exp)
STOKER_FLOAT_OVERLOAD(fabs)
STOKER_FLOAT_OVERLOAD(floor)
STOKER_FLOAT_OVERLOAD(log)
STOKER_FLOAT_OVERLOAD(log1p)
STOKER_FLOAT_OVERLOAD(rint)
STOKER_FLOAT_OVERLOAD(sin)
STOKER_FLOAT_OVERLOAD(sqrt)
STOKER_FLOAT_OVERLOAD(tanh)
#undef STOKER_FLOAT_OVERLOAD

// Included before the architecture is defined, so that it takes its host branches.
#include "ir/scalar.h"

#define __CUDA_ARCH__ (STOKER_EMULATED * 10)

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __cluster_dims__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// The scheduler finds a block's static shared memory as the kernel's thread-local segment.
#define __shared__ static thread_local

#define threadIdx (::stoker::emulator::position().thread)
#define blockIdx (::stoker::emulator::position().block)
#define blockDim (::stoker::emulator::position().block_extents)
#define gridDim (::stoker::emulator::position().grid_extents)

#define STOKER_VECTORS(name, T)           \
  struct alignas(2 * sizeof(T)) name##2 { \
    T x, y;                               \
  };                                      \
  struct alignas(4 * sizeof(T)) name##4 { \
    T x, y, z, w;                         \
  };
STOKER_VECTORS(float, float)
STOKER_VECTORS(int, int)
STOKER_VECTORS(uint, unsigned)
#undef STOKER_VECTORS

inline void __syncthreads() { stoker::emulator::barrier(0, 0, true); }
inline void __syncwarp(unsigned mask = ~0U) { stoker::emulator::meet(32, mask, nullptr, nullptr, nullptr); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() {}
inline void __nanosleep(unsigned) { stoker::emulator::yield(); }
inline void __trap() { stoker::emulator::trap("the kernel called __trap"); }
inline unsigned long __cvta_generic_to_shared(const void* pointer) { return stoker::emulator::shared_address(pointer); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return stoker::emulator::exchange(value, mask)[(stoker::emulator::lane() & -width) | (source & (width - 1))];
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = 32) {
  const int lane = stoker::emulator::lane();
  return stoker::emulator::exchange(value, mask)[(lane ^ flipped) / width > lane / width ? lane : lane ^ flipped];
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance, int width = 32) {
  const int lane = stoker::emulator::lane();
  return stoker::emulator::exchange(value, mask)[lane % width < distance ? lane : lane - distance];
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, int distance, int width = 32) {
  const int lane = stoker::emulator::lane();
  return stoker::emulator::exchange(value, mask)[lane % width + distance >= width ? lane : lane + distance];
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const auto votes = stoker::emulator::exchange<signed char>(vote, mask);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned{votes[lane] == 1} << lane;
  return bits;
}
inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }
inline bool __all_sync(unsigned mask, bool vote) { return __ballot_sync(mask, !vote) == 0; }
template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  const auto values = stoker::emulator::exchange(value, mask);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned{values[lane] == value} << lane;
  return bits & mask;
}

template <class T, class Update>
T update_atomically(T* address, const Update& update) {
  T old = *address;
  for (T next = update(old);
       !__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);)
    next = update(old);
  return old;
}
#define STOKER_ATOMIC(name, result)                                   \
  template <class T>                                                  \
  T name(T* address, decltype(T{}) value) {                           \
    return update_atomically(address, [=](T old) { return result; }); \
  }
STOKER_ATOMIC(atomicAdd, old + value)
STOKER_ATOMIC(atomicSub, old - value)
STOKER_ATOMIC(atomicMin, old < value ? old : value)
STOKER_ATOMIC(atomicMax, old > value ? old : value)
STOKER_ATOMIC(atomicAnd, (old & value))
STOKER_ATOMIC(atomicOr, old | value)
STOKER_ATOMIC(atomicExch, value)
#undef STOKER_ATOMIC

template <class A, class B>
auto min(A a, B b) {
  return b < a || a != a ? +b : +a;
}
template <class A, class B>
auto max(A a, B b) {
  return b > a || a != a ? +b : +a;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
  const unsigned long long bytes = static_cast<unsigned long long>(high) << 32 | low;
  unsigned word = 0;
  for (int byte = 0; byte < 4; ++byte) word |= (bytes >> 8 * (picks >> 4 * byte & 7) & 0xFF) << 8 * byte;
  return word;
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
#define rsqrtf(x) (1 / sqrtf(x))
#define __expf expf
#define __logf logf
