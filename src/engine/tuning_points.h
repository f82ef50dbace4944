#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/program.h"

namespace stoker::engine {

/// The values of the symbols, beside the optimum, that a symbolic program is tuned for: a few that make its inputs
/// several times smaller or larger, within the profile. The best tiling for one image is a poor one for sixty.
std::vector<std::vector<int64_t>> tuning_points(const ir::Program& program, std::span<const int64_t> optimum);

/// How far apart two sets of symbols are, as the logarithm of the ratio of their products.
double distance(std::span<const int64_t> a, std::span<const int64_t> b);

}  // namespace stoker::engine
