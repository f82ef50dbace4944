#include "ir/polynomial.h"

#include <algorithm>
#include <tuple>

#include "ir/expr_node.h"
#include "ir/scalar.h"

namespace stoker::ir {
namespace {

// Expanding products of long sums would grow without limit, so past this they stay atoms.
constexpr size_t kMostExpandedTerms = 64;

bool atom_before(const Expr& a, const Expr& b) {
  return std::tuple(a.op(), a.id(), a.hash()) < std::tuple(b.op(), b.id(), b.hash());
}

// The constant comes last.
bool term_before(const Term& a, const Term& b) {
  if (a.atoms.empty() || b.atoms.empty()) return b.atoms.empty() && !a.atoms.empty();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, atom_before);
}

Term term_of(const Expr& value) {
  if (const auto constant = value.integer()) return {*constant, {}};
  if (value.op() != Op::mul) return {1, {value}};
  const auto coefficient = value.args().back().integer();
  return {coefficient.value_or(1), {value.args().begin(), value.args().end() - (coefficient ? 1 : 0)}};
}

Term times(const Term& a, const Term& b) {
  Term result{scalar::mul<scalar::i64>(a.coefficient, b.coefficient), {}};
  std::ranges::merge(a.atoms, b.atoms, std::back_inserter(result.atoms), atom_before);
  return result;
}

void collect(Terms& terms) {
  std::ranges::sort(terms, term_before);
  Terms collected;
  for (Term& term : terms) {
    if (collected.empty() || collected.back().atoms != term.atoms) {
      collected.push_back(std::move(term));
    } else {
      collected.back().coefficient = scalar::add<scalar::i64>(collected.back().coefficient, term.coefficient);
    }
  }
  std::erase_if(collected, [](const Term& term) { return term.coefficient == 0; });
  terms = std::move(collected);
}

Terms times(const Term& factor, const Expr& value) {
  Terms terms = terms_of(value);
  for (Term& term : terms) term = times(factor, term);
  return terms;
}

// If `terms` holds all of `old`, they give way to `fresh`.
bool exchange(Terms& terms, const Terms& old, const Terms& fresh) {
  Terms rest = terms;
  for (const Term& term : old) {
    const auto same = [&](const Term& other) {
      return other.coefficient == term.coefficient && other.atoms == term.atoms;
    };
    if (std::erase_if(rest, same) == 0) return false;
  }
  rest.insert(rest.end(), fresh.begin(), fresh.end());
  terms = std::move(rest);
  return true;
}

// Joins the digit `x % d`, which `term` holds, with the digit above it: x / d, or x / d % e.
bool join_digit(Terms& terms, const Term& term, const Expr& digit, std::span<const Expr> digits) {
  const Expr& x = digit.arg(0);
  const Expr& d = digit.arg(1);
  if (d.bounds().low < 0 || d.has(Op::load)) return false;
  const Term weight = divide(term, {1, {digit}}).value_or(term);
  const Expr quotient = x / d;
  const auto join = [&](const Expr& above, const auto& whole) {
    Terms old = times(weight, d * above);
    old.push_back(term);
    Terms rest = terms;
    return exchange(rest, old, {}) && exchange(terms, old, times(weight, whole()));
  };
  if (join(quotient, [&] { return x; })) return true;
  return std::ranges::any_of(digits, [&](const Expr& above) {
    return above.op() == Op::mod && above.arg(0) == quotient && above.arg(1).bounds().low >= 0 &&
           !above.arg(1).has(Op::load) && join(above, [&] { return x % (d * above.arg(1)); });
  });
}

bool join_digits(Terms& terms) {
  std::vector<Expr> digits;
  for (const Term& term : terms)
    for (const Expr& atom : term.atoms)
      if (atom.op() == Op::mod || atom.op() == Op::floor_div) digits.push_back(atom);
  if (digits.size() < 2) return false;
  for (const Term& term : Terms(terms))
    for (const Expr& atom : term.atoms)
      if (atom.op() == Op::mod && join_digit(terms, term, atom, digits)) return true;
  return false;
}

}  // namespace

Expr Term::expr() const {
  if (atoms.empty() || coefficient == 0) return coefficient;
  if (atoms.size() == 1 && coefficient == 1) return atoms[0];
  std::vector<Expr> factors = atoms;
  if (coefficient != 1) factors.emplace_back(coefficient);
  return intern({.op = Op::mul, .args = std::move(factors)});
}

Terms terms_of(const Expr& value) {
  if (value.is(0)) return {};
  if (value.op() != Op::add) return {term_of(value)};
  Terms terms;
  for (const Expr& term : value.args()) terms.push_back(term_of(term));
  return terms;
}

Expr sum_of(Terms terms) {
  do {
    collect(terms);
  } while (join_digits(terms));
  if (terms.size() < 2) return terms.empty() ? 0 : terms[0].expr();
  std::vector<Expr> args;
  for (const Term& term : terms) args.push_back(term.expr());
  return intern({.op = Op::add, .args = std::move(args)});
}

Expr integer_product(const Expr& a, const Expr& b) {
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  const Terms left = terms_of(a);
  const Terms right = terms_of(b);
  if (left.size() > 1 && right.size() > 1 && left.size() * right.size() > kMostExpandedTerms)
    return times(Term{1, {a}}, Term{1, {b}}).expr();
  Terms terms;
  for (const Term& x : left)
    for (const Term& y : right) terms.push_back(times(x, y));
  return sum_of(std::move(terms));
}

std::optional<Term> divide(Term term, const Term& divisor) {
  if (divisor.coefficient == 0 || scalar::rem<scalar::i64>(term.coefficient, divisor.coefficient) != 0)
    return std::nullopt;
  term.coefficient = scalar::div<scalar::i64>(term.coefficient, divisor.coefficient);
  for (const Expr& atom : divisor.atoms) {
    const auto found = std::ranges::find(term.atoms, atom);
    if (found == term.atoms.end()) return std::nullopt;
    term.atoms.erase(found);
  }
  return term;
}

std::optional<Affine> affine_in(const Expr& value, const Expr& variable) {
  if (!value.uses(variable)) return Affine{value, 0};
  Terms rest;
  Terms stride;
  for (const Term& term : terms_of(value)) {
    const auto cofactor = divide(term, {1, {variable}});
    const Term& part = cofactor ? *cofactor : term;
    if (std::ranges::any_of(part.atoms, [&](const Expr& atom) { return atom.uses(variable); })) return std::nullopt;
    (cofactor ? stride : rest).push_back(part);
  }
  return Affine{sum_of(std::move(rest)), sum_of(std::move(stride))};
}

}  // namespace stoker::ir
