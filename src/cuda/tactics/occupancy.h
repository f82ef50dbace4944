// A rough model of how a grid of blocks fills a GPU, good enough to rank tilings before the tuner times a few.
#pragma once

#include <cstdint>

#include "ir/target.h"

namespace stoker::cuda {

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

struct GridCost {
  int64_t blocks = 0;
  int warps = 0;      ///< Of a block.
  int registers = 0;  ///< Of a thread.
  int shared_bytes = 0;
  double busy_cycles = 0;    ///< For which a warp occupies its scheduler's busiest unit.
  double lone_cycles = 0;    ///< That a block takes with a multiprocessor to itself and memory in ample supply.
  double fetched_bytes = 0;  ///< By a block, from L2.

  /// Whether a block fits a multiprocessor, without spilling.
  bool fits(const ir::Target& target) const;
  double cycles(const ir::Target& target) const;
};

}  // namespace stoker::cuda
