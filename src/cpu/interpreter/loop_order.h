// Which variables run along a strip.
#pragma once

#include <vector>

#include "ir/program.h"

namespace stoker::cpu {

/// The axes of more than one position, in the order of their loops. The last runs along the strips' columns.
std::vector<int> loop_order(const ir::Group& group);

/// Whether a reduce that differs from column to column should take them in turn, each in strips over its counter.
bool better_lane_by_lane(const ir::Expr& reduction, const ir::Expr& column);

/// Whether strips of several rows can compute the value: each of its reduces that varies runs on them as a whole.
bool suits_rows(const ir::Expr& value, const ir::Expr& row, const ir::Expr& column);

}  // namespace stoker::cpu
