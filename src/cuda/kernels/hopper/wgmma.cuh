// Hopper's tensor cores. A warpgroup multiplies 64 rows by up to 256 columns, 32 bytes of k at a time, asynchronously.
#pragma once

#include "cuda/kernels/hopper/sync.cuh"

namespace stoker::kernels {

/// Where an operand lies in shared memory, and how.
struct MatrixDescriptor {
  u32 start;   ///< In units of 16 bytes.
  u32 layout;  ///< The distance between groups of 8 rows, and the swizzle.

  /// The swizzle depends on the address alone, so an operand may start at any row, and 32 bytes further along k.
  STOKER_DEVICE MatrixDescriptor operator+(u32 bytes) const { return {start + bytes / 16, layout}; }
  STOKER_DEVICE u64 bits() const { return u64{layout} << 32 | start; }
};

/// Adjacent rows of `kRowBytes` along k, as TMA writes them with a swizzle of that many bytes.
template <int kRowBytes>
STOKER_DEVICE MatrixDescriptor describe_rows(const void* rows) {
  static_assert(kRowBytes == 32 || kRowBytes == 64 || kRowBytes == 128);
  constexpr u32 kSwizzle = kRowBytes == 128 ? 1 : kRowBytes == 64 ? 2 : 3;
  return {static_cast<u32>(__cvta_generic_to_shared(rows) & 0x3FFFF) / 16, kSwizzle << 30 | 8 * kRowBytes / 16};
}

#ifndef STOKER_EMULATED

/// Comes before a batch of `wgmma`.
STOKER_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
/// Closes the batch.
STOKER_DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all but the latest `kPending` batches.
template <int kPending>
STOKER_DEVICE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from reading the sums ahead of the wait.
template <int kCount>
STOKER_DEVICE void pin(f32 (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

template <int kCount>
STOKER_DEVICE void pin(i32 (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+r"(sums[i])::"memory");
}

// The instruction names every register, so each width has its own list.
#define STOKER_NAMES_8 "%0, %1, %2, %3"
#define STOKER_NAMES_16 STOKER_NAMES_8 ", %4, %5, %6, %7"
#define STOKER_NAMES_32 STOKER_NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define STOKER_NAMES_48 STOKER_NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define STOKER_NAMES_64 STOKER_NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define STOKER_NAMES_80 STOKER_NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define STOKER_NAMES_96 STOKER_NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define STOKER_NAMES_112 STOKER_NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define STOKER_NAMES_128 STOKER_NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define STOKER_NAMES_144 STOKER_NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define STOKER_NAMES_160 STOKER_NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define STOKER_NAMES_192 \
  STOKER_NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define STOKER_NAMES_224 \
  STOKER_NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111"
#define STOKER_NAMES_256 \
  STOKER_NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define STOKER_SUMS_8(c, i) c(sums[i]), c(sums[(i) + 1]), c(sums[(i) + 2]), c(sums[(i) + 3])
#define STOKER_SUMS_16(c, i) STOKER_SUMS_8(c, i), STOKER_SUMS_8(c, (i) + 4)
#define STOKER_SUMS_32(c, i) STOKER_SUMS_16(c, i), STOKER_SUMS_16(c, (i) + 8)
#define STOKER_SUMS_48(c, i) STOKER_SUMS_32(c, i), STOKER_SUMS_16(c, (i) + 16)
#define STOKER_SUMS_64(c, i) STOKER_SUMS_32(c, i), STOKER_SUMS_32(c, (i) + 16)
#define STOKER_SUMS_80(c, i) STOKER_SUMS_64(c, i), STOKER_SUMS_16(c, (i) + 32)
#define STOKER_SUMS_96(c, i) STOKER_SUMS_64(c, i), STOKER_SUMS_32(c, (i) + 32)
#define STOKER_SUMS_112(c, i) STOKER_SUMS_96(c, i), STOKER_SUMS_16(c, (i) + 48)
#define STOKER_SUMS_128(c, i) STOKER_SUMS_96(c, i), STOKER_SUMS_32(c, (i) + 48)
#define STOKER_SUMS_144(c, i) STOKER_SUMS_128(c, i), STOKER_SUMS_16(c, (i) + 64)
#define STOKER_SUMS_160(c, i) STOKER_SUMS_128(c, i), STOKER_SUMS_32(c, (i) + 64)
#define STOKER_SUMS_192(c, i) STOKER_SUMS_160(c, i), STOKER_SUMS_32(c, (i) + 80)
#define STOKER_SUMS_224(c, i) STOKER_SUMS_192(c, i), STOKER_SUMS_32(c, (i) + 96)
#define STOKER_SUMS_256(c, i) STOKER_SUMS_224(c, i), STOKER_SUMS_32(c, (i) + 112)

#define STOKER_WGMMA(n, operands, flag, constraint, k_and_types, options)                                     \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, " flag ", 0; wgmma.mma_async.sync.aligned.m64n" #n k_and_types \
               " {" STOKER_NAMES_##n "}, " operands ", p" options "; }"                                       \
               : STOKER_SUMS_##n(constraint, 0)                                                               \
               : "l"(a.bits()), "l"(b.bits()), "r"(u32{accumulate}))

#define STOKER_WGMMA_OF_WIDTH(n, operands, flag)                                                                      \
  if constexpr (2 * kCount == (n)) {                                                                                  \
    if constexpr (scalar::kSame<T, f16>) STOKER_WGMMA(n, operands, flag, "+f", "k16.f32.f16.f16", ", 1, 1, 0, 0");    \
    if constexpr (scalar::kSame<T, bf16>) STOKER_WGMMA(n, operands, flag, "+f", "k16.f32.bf16.bf16", ", 1, 1, 0, 0"); \
    if constexpr (scalar::kSame<T, f32>) STOKER_WGMMA(n, operands, flag, "+f", "k8.f32.tf32.tf32", ", 1, 1");         \
    if constexpr (scalar::kSame<T, f8e4m3>) STOKER_WGMMA(n, operands, flag, "+f", "k32.f32.e4m3.e4m3", ", 1, 1");     \
    if constexpr (scalar::kSame<T, i8>) STOKER_WGMMA(n, operands, flag, "+r", "k32.s32.s8.s8", "");                   \
    if constexpr (scalar::kSame<T, u8>) STOKER_WGMMA(n, operands, flag, "+r", "k32.s32.u8.s8", "");                   \
  }

/// sums = a[64, k] times b[2 * kCount, k], plus the old sums if `accumulate`. T is the type of a; f32 is read as TF32.
/// Sum 4 * j + 2 * h + e of lane l in warp w belongs to row 16 * w + 8 * h + l / 4 and column 8 * j + 2 * (l % 4) + e.
template <class T, int kCount>
STOKER_DEVICE void wgmma(SumOf<T> (&sums)[kCount], MatrixDescriptor a, MatrixDescriptor b, bool accumulate) {
  static_assert(kCount == 4 || (kCount <= 128 && kCount % (kCount <= 80 ? 8 : 16) == 0));
  STOKER_WGMMA_OF_WIDTH(8, "%4, %5", "%6")
  STOKER_WGMMA_OF_WIDTH(16, "%8, %9", "%10")
  STOKER_WGMMA_OF_WIDTH(32, "%16, %17", "%18")
  STOKER_WGMMA_OF_WIDTH(48, "%24, %25", "%26")
  STOKER_WGMMA_OF_WIDTH(64, "%32, %33", "%34")
  STOKER_WGMMA_OF_WIDTH(80, "%40, %41", "%42")
  STOKER_WGMMA_OF_WIDTH(96, "%48, %49", "%50")
  STOKER_WGMMA_OF_WIDTH(112, "%56, %57", "%58")
  STOKER_WGMMA_OF_WIDTH(128, "%64, %65", "%66")
  STOKER_WGMMA_OF_WIDTH(144, "%72, %73", "%74")
  STOKER_WGMMA_OF_WIDTH(160, "%80, %81", "%82")
  STOKER_WGMMA_OF_WIDTH(192, "%96, %97", "%98")
  STOKER_WGMMA_OF_WIDTH(224, "%112, %113", "%114")
  STOKER_WGMMA_OF_WIDTH(256, "%128, %129", "%130")
}

#endif

}  // namespace stoker::kernels
