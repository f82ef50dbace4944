#pragma once

#include <vector>

#include "passes/fusion/substitution.h"

namespace stoker::passes {

/// One distinct load in a formula.
struct Use {
  ir::Expr load;
  double evaluations = 0;  ///< At most, in one run of the formula.
  bool guarded = false;    ///< It is under a select, and so may be out of range.
};

/// The loads of `value`, which has `elements` elements at most.
std::vector<Use> uses_in(const Formula& formula, ir::Value value, double elements);

/// The extents of the axes in the mask.
ir::Shape extents_of(const ir::Shape& shape, uint64_t axes);

/// The distinct nodes of an expression, as a measure of its code.
int size_of(const ir::Expr& expr);
/// Roughly the instructions for one element, leaving out index arithmetic.
double cost_of(const ir::Expr& expr);

}  // namespace stoker::passes
