// How warps and blocks cooperate on sm_90a: mbarriers, clusters and the sharing of registers.
#pragma once

#include "cuda/kernels/common.cuh"

namespace stoker::kernels {

/// An mbarrier, in shared memory. A phase completes when all its arrivals and all the bytes that they announced are in.
struct Barrier {
  u64 state;
};

#ifndef STOKER_EMULATED

STOKER_DEVICE u32 shared_offset(const void* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

/// The same place in the shared memory of another block of the cluster.
STOKER_DEVICE u32 shared_offset(const void* pointer, int rank) {
  u32 offset;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(offset) : "r"(shared_offset(pointer)), "r"(rank));
  return offset;
}

/// True in one lane of the warp, which must be converged. The compiler then knows that the lane's values are uniform.
STOKER_DEVICE bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

STOKER_DEVICE void initialize(Barrier& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_offset(&barrier)), "r"(arrivals) : "memory");
}

/// Comes between `initialize` and the synchronisation that lets others use the barriers.
STOKER_DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

STOKER_DEVICE void arrive(Barrier& barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_offset(&barrier)) : "memory");
}

STOKER_DEVICE void arrive_in_block(Barrier& barrier, int rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(shared_offset(&barrier, rank)) : "memory");
}

STOKER_DEVICE void arrive_expecting(Barrier& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_offset(&barrier)), "r"(bytes)
               : "memory");
}

/// Waits until phase number `phase`, from 0, is complete. Only its parity is compared, so the phase before it must be
/// complete already and the one after it must not be.
STOKER_DEVICE void wait(Barrier& barrier, u32 phase) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }" ::"r"(
                   shared_offset(&barrier)),
               "r"(phase & 1)
               : "memory");
}

/// Writes to the shared memory of block `rank`, and counts 16 bytes on that block's barrier.
STOKER_DEVICE void send(Pack<f32, 4>* to, const Pack<f32, 4>& value, Barrier& barrier, int rank) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
                   shared_offset(to, rank)),
               "f"(value.at[0]), "f"(value.at[1]), "f"(value.at[2]), "f"(value.at[3]),
               "r"(shared_offset(&barrier, rank))
               : "memory");
}

/// Waits for every thread of the cluster. It orders no memory but the barriers that were published.
STOKER_DEVICE void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/// A whole warpgroup hands back registers, down to `kCount` a thread, for another to take.
template <int kCount>
STOKER_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
STOKER_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

#endif

}  // namespace stoker::kernels
