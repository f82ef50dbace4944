// A product is computed only when it is awaited, which is the worst case for whoever overwrites its operands.
#pragma once

#include "cuda/kernels/hopper/tma.cuh"
#include_next "cuda/kernels/hopper/wgmma.cuh"

namespace stoker::emulator {

struct PendingProduct {
  void (*compute)(const PendingProduct&);
  void* sums;
  kernels::MatrixDescriptor a, b;
  bool accumulate;
  int batch;
};

struct ProductQueue {
  static constexpr int kCapacity = 256;

  PendingProduct products[kCapacity];
  int issued, finished, batches;
};

/// The 32 bytes of one row of an operand.
template <class T>
void read_operand(kernels::MatrixDescriptor matrix, int row, float (&values)[32 / sizeof(T)]) {
  const int row_bytes = 256 >> (matrix.layout >> 30);
  const unsigned start = (matrix.start & 0x3FFF) * 16 + row / 8 * (matrix.layout & 0x3FFF) * 16 + row % 8 * row_bytes;
  const unsigned block = shared_address(dynamic_shared_memory()) & ~0xFFFFFFU;
  constexpr int kHalf = 16 / sizeof(T);
  for (int half = 0; half < 2; ++half) {
    const T* elements = reinterpret_cast<const T*>(shared_pointer(block | swizzled(start + 16 * half, row_bytes), 16));
    for (int k = 0; k < kHalf; ++k) values[half * kHalf + k] = scalar::convert<float>(elements[k]);
  }
}

template <class T, int kCount>
void compute_product(const PendingProduct& product) {
  constexpr int kDepth = 32 / sizeof(T);
  float a[2][kDepth], b[kDepth];
  for (int half = 0; half < 2; ++half)
    read_operand<T>(product.a, position().thread.x % kWarpgroup / kWarp * 16 + 8 * half + lane() / 4, a[half]);
  for (int i = 0; i < kCount / 2; ++i) {
    read_operand<kernels::WeightOf<T>>(product.b, i / 2 * 8 + lane() % 4 * 2 + i % 2, b);
    for (int half = 0; half < 2; ++half) {
      auto& sum = static_cast<kernels::SumOf<T>*>(product.sums)[i / 2 * 4 + 2 * half + i % 2];
      if (!product.accumulate) sum = 0;
      for (int k = 0; k < kDepth; ++k) sum += static_cast<kernels::SumOf<T>>(a[half][k] * b[k]);
    }
  }
}

}  // namespace stoker::emulator

namespace stoker::kernels {

inline void begin_products() {
  emulator::together<emulator::kWarpgroup>(emulator::thread_state<char>(), [](char* const*) {});
}
inline void commit_products() { ++emulator::thread_state<emulator::ProductQueue>().batches; }

template <int kPending>
void await_products() {
  auto& queue = emulator::thread_state<emulator::ProductQueue>();
  for (; queue.finished < queue.issued; ++queue.finished) {
    const emulator::PendingProduct& product = queue.products[queue.finished % queue.kCapacity];
    if (product.batch >= queue.batches - kPending) break;
    product.compute(product);
  }
  __syncwarp();
}

template <class Sum, int kCount>
void pin(Sum (&)[kCount]) {}

template <class T, int kCount>
void wgmma(SumOf<T> (&sums)[kCount], MatrixDescriptor a, MatrixDescriptor b, bool accumulate) {
  auto& queue = emulator::thread_state<emulator::ProductQueue>();
  if (queue.issued - queue.finished == queue.kCapacity) emulator::trap("too many products are pending");
  queue.products[queue.issued++ % queue.kCapacity] = {
      emulator::compute_product<T, kCount>, sums, a, b, accumulate, queue.batches};
}

}  // namespace stoker::kernels
