// The product joins the queue of wgmma.cuh. Its `a` goes to a queue beside it, since the lanes must exchange it now.
#pragma once

#include "cuda/kernels/hopper/wgmma.cuh"

namespace stoker::emulator {

struct HeldOperands {
  float rows[ProductQueue::kCapacity][2][16];
};

template <class T, int kCount>
void compute_from_registers(const PendingProduct& product) {
  if ((256 >> (product.b.layout >> 30)) != 4 * kCount) trap("the rows of a transposed operand differ from its swizzle");
  const auto& a = thread_state<HeldOperands>().rows[&product - thread_state<ProductQueue>().products];
  for (int block = 0; block < kCount / 8; ++block) {
    struct Lane {
      const float (&a)[2][16];
      float* sums;
    } mine{a, static_cast<float*>(product.sums) + 8 * block};
    together(mine, [&](Lane* const* lanes) {
      for (int k = 0; k < 16; ++k) {
        float b[16];
        read_operand<T>(product.b + 32 * block, k, b);
        for (int lane = 0; lane < kWarp; ++lane)
          for (int i = 0; i < 8; ++i)
            lanes[lane]->sums[i] += lanes[lane]->a[i / 2 % 2][k] * b[i / 4 * 8 + lane % 4 * 2 + i % 2];
      }
    });
  }
}

}  // namespace stoker::emulator

namespace stoker::kernels {

template <class T, int kCount>
void wgmma_from_registers(f32 (&sums)[kCount], const u32 (&a)[4], MatrixDescriptor b) {
  auto& queue = emulator::thread_state<emulator::ProductQueue>();
  const int place = queue.issued % queue.kCapacity;
  wgmma<T>(sums, {}, b, true);
  queue.products[place].compute = emulator::compute_from_registers<T, kCount>;

  const auto lanes = emulator::exchange(bit_cast<Pack<T, 8>>(Pack<u32, 4>{{a[0], a[1], a[2], a[3]}}));
  auto& rows = emulator::thread_state<emulator::HeldOperands>().rows[place];
  for (int half = 0; half < 2; ++half)
    for (int k = 0; k < 16; ++k)
      rows[half][k] = convert<f32>(lanes[emulator::lane() / 4 * 4 + k % 8 / 2].at[k / 8 * 4 + 2 * half + k % 2]);
}

}  // namespace stoker::kernels
