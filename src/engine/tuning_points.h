#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/program.h"

namespace stoker::engine {

/// The values of the symbols that a symbolic program is tuned for, since the best tiling for one image is a poor one
/// for sixty. They rise through the optimum, one symbol at a time, by round numbers: those fill tiles, so the next size
/// up is where another tiling may take over.
std::vector<std::vector<int64_t>> tuning_points(const ir::Program& program, std::span<const int64_t> optimum);

}  // namespace stoker::engine
