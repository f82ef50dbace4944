// A rough model of how a grid of blocks fills a GPU, good enough to rank tilings before the tuner times a few.
#pragma once

#include <cstdint>

#include "ir/target.h"

namespace stoker::cuda {

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// What one block takes of a multiprocessor.
struct Footprint {
  int warps = 0;
  int registers = 0;  ///< Of a thread, with which it would not spill.
  int shared_bytes = 0;

  /// How many fit at once; 0 if none does.
  int resident_blocks(const ir::Target& target) const;
};

/// The figures that go into it were fitted to timings on an H100.
struct Effort {
  int64_t blocks = 0;
  double busy_cycles = 0;    ///< For which a warp occupies its scheduler.
  double idle_cycles = 0;    ///< For which a block waits even with a multiprocessor to itself.
  double fetched_bytes = 0;  ///< By a block, from L2.
};

double estimate_cycles(const Footprint& footprint, const Effort& effort, const ir::Target& target);

}  // namespace stoker::cuda
