// The canonical form of i64 arithmetic, and what can be proved about it.
#pragma once

#include <optional>
#include <vector>

#include "ir/expr.h"

namespace stoker::ir {

/// A coefficient times atoms: whatever is neither a sum, a product nor a constant.
struct Term {
  int64_t coefficient = 1;
  std::vector<Expr> atoms;  ///< Sorted.

  Expr expr() const;
};

using Terms = std::vector<Term>;

Terms terms_of(const Expr& value);
/// Collects like terms, and joins `x / d * d + x % d` back into `x`.
Expr sum_of(Terms terms);
Expr integer_product(const Expr& a, const Expr& b);

/// Nothing unless the coefficient divides and the divisor's atoms are all there.
std::optional<Term> divide(Term term, const Term& divisor);

Expr integer_quotient(const Expr& dividend, const Expr& divisor);
Expr integer_remainder(const Expr& dividend, const Expr& divisor);
Expr integer_less(const Expr& a, const Expr& b);

/// Whether a <= b for every value of the variables.
bool never_exceeds(const Expr& a, const Expr& b);

}  // namespace stoker::ir
