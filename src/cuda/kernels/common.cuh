// What every kernel needs. Where STOKER_EMULATED is defined, the tests supply the functions that hold PTX.
#pragma once

#include "ir/scalar.h"

#define STOKER_DEVICE __device__ __forceinline__

namespace stoker::kernels {

using scalar::bf16, scalar::boolean, scalar::f16, scalar::f32, scalar::f64;
using scalar::bit_cast, scalar::convert;
using scalar::f4e2m1, scalar::f6e2m3, scalar::f6e3m2, scalar::i2, scalar::i4, scalar::u2, scalar::u4;
using scalar::f8e4m3, scalar::f8e4m3uz, scalar::f8e5m2, scalar::f8e5m2uz, scalar::f8e8m0;
using scalar::i16, scalar::i32, scalar::i64, scalar::i8, scalar::u16, scalar::u32, scalar::u64, scalar::u8;

constexpr u32 kAllLanes = 0xFFFFFFFF;

struct alignas(64) TensorMap {
  u64 opaque[16];
};

/// Adjacent elements that move in as few instructions as their size allows.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T at[kCount];
};

/// What tensor cores multiply elements of type T by, and what they sum in.
template <class T>
struct ProductTypes {
  using Weight = T;
  using Sum = f32;
};
template <>
struct ProductTypes<i8> {
  using Weight = i8;
  using Sum = i32;
};
template <>
struct ProductTypes<u8> : ProductTypes<i8> {};
template <class T>
using WeightOf = typename ProductTypes<T>::Weight;
template <class T>
using SumOf = typename ProductTypes<T>::Sum;

#ifndef STOKER_EMULATED

/// Under early launch, waits until the kernels before this one have finished and their writes are visible.
STOKER_DEVICE void wait_for_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next kernel start its preamble. Best called just after `wait_for_inputs`.
STOKER_DEVICE void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// The time of day moves in coarse steps, so the count of cycles is mixed in.
STOKER_DEVICE u64 read_clock() {
  u64 nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds ^ static_cast<u64>(clock64()) << 32;
}

STOKER_DEVICE u8* dynamic_shared() {
  extern __shared__ __align__(1024) u8 shared_bytes[];
  return shared_bytes;
}

#endif

}  // namespace stoker::kernels
