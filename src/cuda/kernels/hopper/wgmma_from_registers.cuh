// The form of wgmma that chains products: `a` is the result of an earlier one, still in registers.
#pragma once

#include "cuda/kernels/hopper/wgmma.cuh"

#ifndef STOKER_EMULATED

namespace stoker::kernels {

#define STOKER_WGMMA_FROM_REGISTERS(n, types, operands)                                                      \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." types " {" STOKER_NAMES_##n "}, " operands  \
                                                                                             ", 1, 1, 1, 1;" \
               : STOKER_SUMS_##n("+f", 0)                                                                    \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()))

/// sums += a[64, 16] times b[16, 2 * kCount], on f16 or bf16. Each warp holds its 16 rows of `a` as for mma.sync. The
/// rows of `b` are as wide as their swizzle.
template <class T, int kCount>
STOKER_DEVICE void wgmma_from_registers(f32 (&sums)[kCount], const u32 (&a)[4], MatrixDescriptor b) {
  static_assert(kCount == 16 || kCount == 32);
  constexpr bool kHalves = scalar::kSame<T, f16>;
  if constexpr (kCount == 16 && kHalves) STOKER_WGMMA_FROM_REGISTERS(32, "f16.f16", "{%16, %17, %18, %19}, %20");
  if constexpr (kCount == 16 && !kHalves) STOKER_WGMMA_FROM_REGISTERS(32, "bf16.bf16", "{%16, %17, %18, %19}, %20");
  if constexpr (kCount == 32 && kHalves) STOKER_WGMMA_FROM_REGISTERS(64, "f16.f16", "{%32, %33, %34, %35}, %36");
  if constexpr (kCount == 32 && !kHalves) STOKER_WGMMA_FROM_REGISTERS(64, "bf16.bf16", "{%32, %33, %34, %35}, %36");
}

#undef STOKER_WGMMA_FROM_REGISTERS

}  // namespace stoker::kernels

#endif
