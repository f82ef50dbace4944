// The instructions of kernels that run on every GPU: mma.sync, ldmatrix and cp.async, or what sm_75 has in their place.
// Where STOKER_EMULATED is defined, the tests supply the functions that hold PTX.
#pragma once

#include "cuda/kernels/common.cuh"

namespace stoker::kernels {

/// A lane's part of an operand of `mma`: 16 rows, each 32 bytes deep. A word comes from each 8-row, 16-byte quarter.
struct Fragment {
  u32 words[4];
};

/// A lane's part of 16 x 16 sums. The four lanes of a quad hold the same two rows.
struct Sums {
  f32 values[8];  ///< In the order of the instructions' registers.

  STOKER_DEVICE f32& at(int half, int slot) { return values[slot / 2 * 4 + 2 * half + slot % 2]; }
  STOKER_DEVICE f32 at(int half, int slot) const { return values[slot / 2 * 4 + 2 * half + slot % 2]; }

  static STOKER_DEVICE int row(int half) { return 8 * half + threadIdx.x % 32 / 4; }
  static STOKER_DEVICE int column(int slot) { return slot / 2 * 8 + threadIdx.x % 4 * 2 + slot % 2; }
};

/// Whether `copy_async` can move this many bytes.
template <int kBytes>
inline constexpr bool kCopiesAsync = __CUDA_ARCH__ >= 800 && kBytes >= 4;

#ifndef STOKER_EMULATED

STOKER_DEVICE u32 shared_address_of(const void* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

/// Starts a copy from global to shared memory. It reads only the first `read_bytes`, and writes zeros after them.
template <int kBytes>
STOKER_DEVICE void copy_async(void* to, const void* from, int read_bytes) {
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address_of(to)), "l"(from),
                 "r"(read_bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address_of(to)), "l"(from), "n"(kBytes),
                 "r"(read_bytes)
                 : "memory");
  }
}

/// Makes a group of the thread's copies since the last group.
STOKER_DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all of the thread's groups but the latest `kPending`.
template <int kPending>
STOKER_DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

/// Only a hint, so the memory need not be ready.
STOKER_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address) : "memory"); }

/// 16 bytes of global memory that will not be needed again soon, so the caches give them up first.
STOKER_DEVICE Pack<u32, 4> load_once(const void* address) {
  Pack<u32, 4> words;
  asm volatile(
#if __CUDA_ARCH__ >= 800
      "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"
      "ld.global.L1::no_allocate.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], policy; }"
#else
      "ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
#endif
      : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
      : "l"(address));
  return words;
}

/// Loads four 8 x 8 matrices of 16-bit elements. Lane i gives the address of row i % 8 of matrix i / 8.
template <bool kTransposed>
STOKER_DEVICE Fragment load_matrices(const void* row) {
  Fragment fragment;
  u32* words = fragment.words;
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address_of(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address_of(row))
                 : "memory");
  }
  return fragment;
}

/// The part of `mma` on integers that gives 8 columns.
template <class T>
STOKER_DEVICE void mma_integers(i32 (&sums)[4], const Fragment& a, const u32* b) {
#if __CUDA_ARCH__ >= 800
#define STOKER_MMA(type)                                                        \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." type                             \
      ".s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])              \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b[0]), "r"(b[1]))
#else
#define STOKER_MMA(type)                                                                                               \
  _Pragma("unroll") for (int i = 0; i < 4; ++i) asm("mma.sync.aligned.m8n8k16.row.col.s32." type                       \
                                                    ".s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" : "+r"(sums[i % 2 * 2]), \
                                                    "+r"(sums[i % 2 * 2 + 1]) : "r"(a.words[i]), "r"(b[i / 2]))
#endif
  if constexpr (scalar::kSame<T, i8>) STOKER_MMA("s8");
  if constexpr (scalar::kSame<T, u8>) STOKER_MMA("u8");
#undef STOKER_MMA
}

/// sums[row, column] += a[row, :] . b[column, :]. T is the type of a; if f32, `round_to_tf32` has made it. The sums of
/// integers are the bits of i32. The quarters of `a` go down its rows first, and those of `b` along its depth first.
template <class T>
STOKER_DEVICE void mma(Sums& sums, const Fragment& a, const Fragment& b) {
#define STOKER_SUMS "+f"(sums.at(0, i)), "+f"(sums.at(0, i + 1)), "+f"(sums.at(1, i)), "+f"(sums.at(1, i + 1))
#define STOKER_MMA(shape, type)                                              \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type                \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : STOKER_SUMS                                                          \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[i]), "r"(b.words[i + 1]))
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    if constexpr (scalar::kSame<SumOf<T>, i32>) {
      auto exact = bit_cast<Pack<Pack<i32, 4>, 2>>(sums);
      mma_integers<T>(exact.at[i / 2].at, a, b.words + i);
      sums = bit_cast<Sums>(exact);
      continue;
    }
#if __CUDA_ARCH__ >= 800
    if constexpr (scalar::kSame<T, f8e4m3>) STOKER_MMA("m16n8k32", "e4m3");
    if constexpr (scalar::kSame<T, f16>) STOKER_MMA("m16n8k16", "f16");
    if constexpr (scalar::kSame<T, bf16>) STOKER_MMA("m16n8k16", "bf16");
    if constexpr (scalar::kSame<T, f32>) STOKER_MMA("m16n8k8", "tf32");
#else
    static_assert(scalar::kSame<T, f16> || scalar::kSame<SumOf<T>, i32>);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : STOKER_SUMS
          : "r"(a.words[2 * half]), "r"(a.words[2 * half + 1]), "r"(b.words[i + half]));
    }
#endif
  }
#undef STOKER_MMA
#undef STOKER_SUMS
}

STOKER_DEVICE u32 round_to_tf32(u32 bits) {
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(bit_cast<f32>(bits)));  // one instruction, where the other is four
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(bit_cast<f32>(bits)));
#endif
  return bits;
}

/// 2 to the power x in one instruction, good to 2 units in the last place. Subnormal results are zero.
STOKER_DEVICE f32 quick_exp2(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

#endif

}  // namespace stoker::kernels
