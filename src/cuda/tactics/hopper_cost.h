#pragma once

#include "cuda/tactics/hopper_tilings.h"

namespace stoker::cuda {

/// How a tiling divides a workload.
struct Division {
  int64_t strips;  ///< Of tiles that have one batch and the same columns.
  int64_t tiles;
  int64_t steps;    ///< Of a whole tile.
  int loaded_rows;  ///< Of a, in each step.

  Division(const Workload& work, const kernels::Tiling& tiling);
};

/// The time that the product should take in a chain of kernels, in cycles.
double estimate_cycles(const Workload& work, const kernels::Tiling& tiling, const ir::Target& target);

}  // namespace stoker::cuda
