// The representation of an Expr, for the files that implement it.
#pragma once

#include "ir/expr.h"

namespace stoker::ir {

struct Expr::Node {
  Op op = Op::constant;
  DType type = DType::i64;
  DType element = DType::i64;
  Op combiner = Op::add;
  int id = 0;
  int64_t bits = 0;  ///< A constant's value; a real is held as a double.
  std::vector<Expr> args;
  Bounds bounds;

  // Derived by `intern`.
  Hash hash;
  uint64_t ops = 0;
  uint64_t indices = 0;
  uint64_t free_counters = 0;
  int nesting = 0;  ///< Of the reduces inside.
};

/// Completes a node, without simplifying it.
Expr intern(Expr::Node node);

/// The result of a scalar operation or a cast on constants.
Expr fold(Op op, std::span<const Expr> args);
Expr fold_cast(const Expr& value, DType element);

/// The values that an element of this type can have.
Bounds bounds_of(DType dtype);
/// The values that a real expression of symbols can have, once it is cast to i64.
Bounds bounds_of_truncated(const Expr& size);

}  // namespace stoker::ir
