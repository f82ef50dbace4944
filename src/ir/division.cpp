// Quotients, remainders and comparisons of polynomials. These rules are what makes a chain of views collapse.
#include <algorithm>
#include <numeric>

#include "ir/expr_node.h"
#include "ir/polynomial.h"
#include "ir/scalar.h"

namespace stoker::ir {
namespace {

constexpr int64_t kHuge = int64_t{1} << 60;

// Whether the value is the true integer, which algebra may be done on, and not one that may have wrapped.
bool is_exact(const Expr& value) {
  if (value.bounds().within(-kHuge, kHuge)) return true;
  const auto moderate = [](const Term& term) { return term.coefficient > -kHuge && term.coefficient < kHuge; };
  return !value.has(Op::load) && std::ranges::all_of(terms_of(value), moderate);
}

bool is_size(const Expr& value) { return value.indices() == 0 && !value.has_free_counter() && !value.has(Op::load); }

Expr upper_bound(const Expr& value);

Expr atom_upper_bound(const Expr& atom) {
  if (atom.op() == Op::index || atom.op() == Op::counter) return atom.extent() - 1;
  const bool by_size = (atom.op() == Op::mod || atom.op() == Op::floor_div) && is_size(atom.arg(1)) &&
                       atom.arg(1).bounds().low >= 0 && is_exact(atom.arg(0));
  if (by_size) return atom.op() == Op::mod ? atom.arg(1) - 1 : upper_bound(atom.arg(0)) / atom.arg(1);
  if (atom.op() == Op::min)
    for (const Expr& side : atom.args())
      if (is_size(side) && is_exact(side)) return side;
  return atom.bounds().high;
}

// An expression of symbols alone that the value never exceeds. A limit that stands for "unknown" enters no sum or
// product, where it would wrap.
Expr upper_bound(const Expr& value) {
  Expr total = 0;
  for (const Term& term : terms_of(value)) {
    const bool monotonic = std::ranges::all_of(term.atoms, [](const Expr& atom) { return atom.bounds().low >= 0; });
    if (!monotonic && !is_size(term.expr())) {
      if (term.expr().bounds().high >= kHuge) return INT64_MAX;
      total = total + term.expr().bounds().high;
      continue;
    }
    Expr bound = term.coefficient;
    for (const Expr& atom : term.atoms) {
      const Expr factor = is_size(atom) ? atom : term.coefficient > 0 ? atom_upper_bound(atom) : atom.bounds().low;
      if (factor.bounds().low >= kHuge) return INT64_MAX;
      bound = bound * factor;
    }
    total = total + bound;
  }
  return total;
}

bool is_below(const Expr& value, const Expr& limit) {
  if (value.bounds().high < limit.bounds().low) return never_exceeds(0, value);
  return (value.has(Op::symbol) || limit.has(Op::symbol)) && never_exceeds(value + 1, limit) && never_exceeds(0, value);
}

/// dividend == whole * divisor + rest
struct Split {
  Expr whole;
  Expr rest;
};

Split split(const Expr& dividend, const Expr& divisor) {
  const Terms divisors = terms_of(divisor);
  const Term leading = *std::ranges::max_element(divisors, {}, [](const Term& term) { return term.atoms.size(); });
  const Terms terms = terms_of(dividend);
  Terms whole;
  for (const Term& term : terms) {
    if (const auto quotient = divide(term, leading)) {
      whole.push_back(*quotient);
    } else if (term.atoms.empty() && leading.atoms.empty()) {
      whole.push_back({scalar::floor_div<scalar::i64>(term.coefficient, leading.coefficient), {}});
    }
  }
  const Expr quotient = sum_of(std::move(whole));
  if (quotient.is(0)) return {0, dividend};
  const Expr rest = dividend - quotient * divisor;
  const bool simpler = divisors.size() == 1 || terms_of(rest).size() < terms.size() || is_below(rest, divisor);
  return simpler ? Split{quotient, rest} : Split{0, dividend};
}

Term common_factor(const Term& a, Term b) {
  Term common{std::gcd(a.coefficient, b.coefficient), {}};
  for (const Expr& atom : a.atoms) {
    if (const auto cofactor = divide(b, {1, {atom}}); cofactor && atom.bounds().low >= 0) {
      common.atoms.push_back(atom);
      b = *cofactor;
    }
  }
  return common;
}

/// value == unit * whole + rest, with 0 <= rest < unit.
struct Digits : Split {
  Term unit;
};

// Looks for a unit that divides `multiple`. Then `rest` has no say in how the value compares with a multiple of it.
std::optional<Digits> find_unit(const Expr& value, Term multiple) {
  Terms terms = terms_of(value);
  std::erase_if(terms, [](const Term& term) { return term.atoms.empty(); });
  std::ranges::stable_sort(terms, std::greater{},
                           [](const Term& term) { return std::pair(term.atoms.size(), std::abs(term.coefficient)); });
  for (const Term& term : terms) {
    multiple = common_factor(multiple, term);
    const Expr unit = multiple.expr();
    if (unit.is(1)) break;
    if (const Split parts = split(value, unit); is_below(parts.rest, unit)) return Digits{parts, multiple};
  }
  return std::nullopt;
}

struct Reduction {
  Digits digits;
  Expr divisor;  ///< What is left of it without the unit.
};

std::optional<Reduction> reduce_fraction(const Expr& dividend, const Expr& divisor) {
  const Terms terms = terms_of(divisor);
  if (terms.size() != 1) return std::nullopt;
  const auto digits = find_unit(dividend, terms[0]);
  if (!digits) return std::nullopt;
  return Reduction{*digits, divide(terms[0], digits->unit).value_or(terms[0]).expr()};
}

// A size that may be 0 counts too: nothing is ever indexed by its quotient.
bool is_positive_size(const Expr& divisor) {
  return is_size(divisor) && !divisor.is(0) && divisor.bounds().low >= 0 && is_exact(divisor);
}

// The quotient of a rest, where it is the same for every value of the variables.
std::optional<Expr> fixed_quotient(const Expr& rest, const Expr& divisor) {
  if (const auto d = divisor.integer()) {
    const auto low = scalar::floor_div<scalar::i64>(rest.bounds().low, *d);
    if (low == scalar::floor_div<scalar::i64>(rest.bounds().high, *d)) return low;
  }
  if (rest.is(0) || is_below(rest, divisor)) return 0;
  if (divisor.has(Op::symbol) && rest.bounds().high < 0 && is_below(rest + divisor, divisor)) return -1;
  return std::nullopt;
}

}  // namespace

bool never_exceeds(const Expr& a, const Expr& b) {
  if (a.bounds().high <= b.bounds().low || a == b) return true;
  if (a.bounds().low > b.bounds().high || !is_exact(a) || !is_exact(b)) return false;
  const Expr excess = a - b;
  return excess.bounds().high <= 0 || (excess.has(Op::symbol) && upper_bound(excess).bounds().high <= 0);
}

Expr integer_quotient(const Expr& dividend, const Expr& divisor) {
  if (divisor.is(1)) return dividend;
  if (!is_positive_size(divisor) || !is_exact(dividend))
    return intern({.op = Op::floor_div, .args = {dividend, divisor}});
  const auto [whole, rest] = split(dividend, divisor);
  if (const auto fixed = fixed_quotient(rest, divisor)) return whole + *fixed;
  if (const auto reduced = reduce_fraction(rest, divisor)) return whole + reduced->digits.whole / reduced->divisor;

  // (x / a + c) / b == (x + a * c) / (a * b)
  const Terms terms = terms_of(rest);
  const Expr inner = terms[0].expr();
  if (inner.op() == Op::floor_div && is_positive_size(inner.arg(1)) && is_exact(inner.arg(0)) &&
      (terms.size() == 1 || (terms.size() == 2 && terms[1].atoms.empty())))
    return whole + (inner.arg(0) + inner.arg(1) * (rest - inner)) / (inner.arg(1) * divisor);
  // x % (a * b) / a == x / a % b
  if (rest.op() == Op::mod && is_positive_size(rest.arg(1)) && divisible(rest.arg(1), divisor))
    return whole + rest.arg(0) / divisor % (rest.arg(1) / divisor);
  return whole + intern({.op = Op::floor_div, .args = {rest, divisor}});
}

Expr integer_remainder(const Expr& dividend, const Expr& divisor) {
  if (divisor.is(1)) return 0;
  if (!is_positive_size(divisor) || !is_exact(dividend)) return intern({.op = Op::mod, .args = {dividend, divisor}});
  const Expr rest = split(dividend, divisor).rest;
  if (const auto fixed = fixed_quotient(rest, divisor)) return rest - *fixed * divisor;
  if (const auto reduced = reduce_fraction(rest, divisor))
    return reduced->digits.whole % reduced->divisor * reduced->digits.unit.expr() + reduced->digits.rest;
  // x % (a * b) % a == x % a
  if (rest.op() == Op::mod && is_positive_size(rest.arg(1)) && divisible(rest.arg(1), divisor))
    return rest.arg(0) % divisor;
  return intern({.op = Op::mod, .args = {rest, divisor}});
}

Expr integer_less(const Expr& a, const Expr& b) {
  if (never_exceeds(b, a)) return truth(false);
  if (a.bounds().high < b.bounds().low) return truth(true);
  if (!is_exact(a) || !is_exact(b)) return intern({.op = Op::less, .type = DType::boolean, .args = {a, b}});
  if (never_exceeds(a + 1, b)) return truth(true);

  // 8 * i + lane < 64 is i < 8, which is the same for every lane.
  Expr difference = a - b;
  if (const auto digits = find_unit(difference, {0, {}})) difference = digits->whole;
  Terms positive = terms_of(difference);
  std::erase_if(positive, [](const Term& term) { return term.coefficient < 0; });
  const Expr left = sum_of(std::move(positive));
  return intern({.op = Op::less, .type = DType::boolean, .args = {left, left - difference}});
}

}  // namespace stoker::ir
