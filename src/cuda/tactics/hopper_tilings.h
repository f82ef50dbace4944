// Which tilings the Hopper product can use, and which should be fastest.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cuda/kernels/hopper_product/tiling.h"
#include "ir/target.h"

namespace stoker::cuda {

/// A product at its typical sizes. A tiling is right at every size, so it relies only on what is marked as certain.
struct Workload {
  int64_t batches = 1, rows = 1, columns = 1, depth = 1;
  int64_t taps = 1;       ///< Of the whole window.
  int64_t most_rows = 1;  ///< Certain.
  int element_bytes = 2;
  int width = 1;  ///< Certain: the widest epilogue.

  bool fixed_rows = true;       ///< Certain.
  bool fixed_depth = true;      ///< Certain.
  bool fixed_weights = true;    ///< Certain: all of b's sizes are constant.
  bool whole_steps = false;     ///< A step must not pass the end of k, because another group's channels follow.
  int sliding_taps = 1;         ///< Certain: the taps along the width, if its stride is 1.
  int halo = 0;                 ///< Certain: the pixels from the first of them to the last.
  int64_t line = 1;             ///< Outputs along the width.
  int64_t a_elements = 1;       ///< That are distinct.
  int loaded_bytes = 0;         ///< By the epilogue, for each element of the result.
  int stored_bytes = 2;         ///< Likewise.
  int epilogue_operations = 0;  ///< Likewise: an estimate of the instructions.
};

/// Up to `count` tilings, the most promising first. The others differ from it in kind, in case the estimate is wrong.
std::vector<kernels::Tiling> choose_tilings(const Workload& work, const ir::Target& target, size_t count);

/// As in "128x256x128b_2x1_s4_pair": the tile and step, the warpgroups and teams, the stages, and any options.
std::string to_string(const kernels::Tiling& tiling);

}  // namespace stoker::cuda
