#pragma once

#include <optional>
#include <string>

#include "ir/program.h"

namespace stoker::cpu {

/// A Product as the CPU's kernels take it. A depthwise one's groups are the columns of one batch.
struct Matrices {
  explicit Matrices(const ir::Group& group);

  bool depthwise;
  ir::Shape sums;                 ///< [batch, row, column]
  std::vector<ir::Store> stores;  ///< Over `sums`.
  ir::Shape b;                    ///< [batch or 1, term, column]
  ir::Expr weight;                ///< Over `b`.
  /// If b is the same in every run, how it follows from its slot.
  std::optional<std::string> constant_layout;
};

}  // namespace stoker::cpu
