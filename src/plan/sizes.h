#pragma once

#include <span>

#include "base/host_tensor.h"
#include "ir/expr.h"

namespace stoker::plan {

/// ir::evaluate, for each of some extents or strides.
inline Extents evaluate_all(std::span<const ir::Expr> sizes, std::span<const int64_t> symbols) {
  Extents values;
  values.reserve(sizes.size());
  for (const ir::Expr& size : sizes) values.push_back(ir::evaluate(size, symbols));
  return values;
}

}  // namespace stoker::plan
