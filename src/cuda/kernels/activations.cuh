// Activations on the special-function unit. They are the inner loop of most epilogues.
#pragma once

#include "cuda/kernels/common.cuh"

namespace stoker::kernels {

/// Within a few units of f32's last place.
STOKER_DEVICE f32 quick_sigmoid(f32 x) { return __fdividef(1, 1 + __expf(-x)); }

// The rest are as exact as half precision, and are used only where that is what a sum ends in.

STOKER_DEVICE f32 rough_tanh(f32 x) {
#ifdef STOKER_EMULATED
  return scalar::tanh(x);
#else
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
#endif
}

STOKER_DEVICE f32 rough_silu(f32 x) { return 0.5F * x * rough_tanh(0.5F * x) + 0.5F * x; }

/// The polynomial is a minimax fit to the erf form, within 2.6e-5 of it; the usual tanh form is off by 4.7e-4.
STOKER_DEVICE f32 rough_gelu(f32 x) {
  const f32 square = fminf(x * x, 49);
  return 0.5F * x * rough_tanh(x * (0.79750788F + square * (0.037005647F - square * 0.00035151697F))) + 0.5F * x;
}

}  // namespace stoker::kernels
