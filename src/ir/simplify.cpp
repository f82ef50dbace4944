// Builds scalar operations and casts, checking their types and simplifying them.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "ir/expr_node.h"
#include "ir/polynomial.h"
#include "ir/scalar.h"

namespace stoker::ir {
namespace {

struct Signature {
  enum class Operands { any, boolean, number, real, integer };
  enum class Result { same, boolean };

  size_t arity;
  Operands operands;
  Result result;

  bool takes(DType type) const {
    switch (operands) {
      case Operands::boolean:
        return type == DType::boolean;
      case Operands::number:
        return type != DType::boolean;
      case Operands::real:
        return is_real(type);
      case Operands::integer:
        return is_integer(type);
      default:
        return true;
    }
  }
};

const Signature& signature_of(Op op) {
#define STOKER_ROW(name, arity, operands, result) \
  Signature{arity, Signature::Operands::operands, Signature::Result::result},
  static constexpr std::array kTable{STOKER_SCALAR_OPS(STOKER_ROW)};
#undef STOKER_ROW
  return kTable.at(static_cast<size_t>(op) - static_cast<size_t>(Op::add));
}

// Gives integer constants the type of the other operands, and returns that type.
DType unify(Op op, std::span<Expr> operands) {
  const auto typed = std::ranges::find_if(operands, [](const Expr& x) { return x.type() != DType::i64; });
  const DType type = typed == operands.end() ? DType::i64 : typed->type();
  for (Expr& operand : operands) {
    if (operand.type() == type) continue;
    STOKER_CHECK(operand.type() == DType::i64 && operand.integer(), "'{}' needs operands of one type, not {} and {}",
                 name(op), info(type).label, info(operand.type()).label);
    operand = fold_cast(operand, type);
  }
  return type;
}

std::optional<Expr> simplify_integer(Op op, std::span<const Expr> args) {
  const Expr& a = args.front();
  const Expr& b = args.back();
  switch (op) {
    case Op::add: {
      Terms terms;
      for (const Expr& arg : args) std::ranges::move(terms_of(arg), std::back_inserter(terms));
      return sum_of(std::move(terms));
    }
    case Op::mul: {
      Expr result = a;
      for (const Expr& arg : args.subspan(1)) result = integer_product(result, arg);
      return result;
    }
    case Op::sub:
      return a + b * -1;
    case Op::neg:
      return a * -1;
    case Op::abs:
      return a.bounds().low >= 0 ? std::optional(a) : std::nullopt;
    case Op::floor_div:
      return integer_quotient(a, b);
    case Op::mod:
      return integer_remainder(a, b);
    case Op::div:
    case Op::rem:
      if (a.bounds().low < 0 || b.bounds().low < 0) return std::nullopt;
      return op == Op::div ? a / b : a % b;
    case Op::min:
    case Op::max:
      if (never_exceeds(a, b)) return op == Op::min ? a : b;
      if (never_exceeds(b, a)) return op == Op::min ? b : a;
      return std::nullopt;
    case Op::less:
      return integer_less(a, b);
    case Op::less_equal:
      if (never_exceeds(a, b)) return truth(true);
      if (a.bounds().low > INT64_MIN) return less(a - 1, b);
      return b.bounds().high < INT64_MAX ? std::optional(less(a, b + 1)) : std::nullopt;
    case Op::equal:
      if (a == b) return truth(true);
      return proved(less(a, b)) || proved(less(b, a)) ? std::optional(truth(false)) : std::nullopt;
    default:
      return std::nullopt;
  }
}

// Only what gives the same value in floating point, but for the sign of a zero and the last bit of a power.
std::optional<Expr> simplify_real(Op op, std::span<const Expr> args) {
  const Expr& a = args.front();
  const bool commutes = op == Op::add || op == Op::mul || op == Op::min || op == Op::max;
  if (commutes && a.real()) return apply(op, {args[1], a});
  const auto constant = args.back().real();
  if (!constant) return std::nullopt;
  if (*constant == 0 && (op == Op::add || op == Op::sub)) return a;
  if (*constant == 1 && (op == Op::mul || op == Op::div || op == Op::pow)) return a;
  if (*constant == 2 && op == Op::pow) return a * a;
  if (*constant == 3 && op == Op::pow) return a * a * a;
  int exponent = 0;
  if (op == Op::div && std::abs(std::frexp(*constant, &exponent)) == 0.5 && std::abs(exponent) < 100)
    return a * real(1 / *constant, a.type());
  return std::nullopt;
}

std::optional<Expr> simplify_boolean(Op op, std::span<const Expr> args) {
  const Expr& a = args.front();
  const Expr& b = args.back();
  if (op == Op::logical_not) return a.op() == Op::logical_not ? std::optional(a.arg(0)) : std::nullopt;
  if (op != Op::logical_and && op != Op::logical_or) return std::nullopt;
  const bool neutral = op == Op::logical_and;
  if (a.is(neutral) || b.is(!neutral) || a == b) return b;
  if (b.is(neutral) || a.is(!neutral)) return a;
  return std::nullopt;
}

// Masks are built by arithmetic on these, which folds to reveal the condition.
bool is_choice_of_constants(const Expr& expr) {
  return expr.op() == Op::select && expr.arg(1).op() == Op::constant && expr.arg(2).op() == Op::constant;
}

std::optional<Expr> simplify_select(const Expr& condition, const Expr& a, const Expr& b) {
  if (condition.is(1) || a == b) return a;
  if (condition.is(0)) return b;
  if (condition.op() == Op::logical_not) return select(condition.arg(0), b, a);
  if (a.type() == DType::boolean && a.integer() && b.integer()) return a.is(1) ? condition : negation(condition);
  return std::nullopt;
}

}  // namespace

Expr apply(Op op, std::vector<Expr> args) {
  const Signature& signature = signature_of(op);
  const DType type = unify(op, std::span(args).subspan(op == Op::select ? 1 : 0));
  const bool is_polynomial = type == DType::i64 && (op == Op::add || op == Op::mul);
  STOKER_CHECK(args.size() == signature.arity || is_polynomial, "'{}' takes {} operands, not {}", name(op),
               signature.arity, args.size());
  STOKER_CHECK(signature.takes(type), "'{}' does not take {}", name(op), info(type).label);
  STOKER_CHECK(op != Op::select || args[0].type() == DType::boolean, "the condition of 'select' must be BOOL");
  if (!is_polynomial && std::ranges::all_of(args, [](const Expr& arg) { return arg.op() == Op::constant; }))
    return fold(op, args);

  if (op != Op::select && !is_polynomial && is_choice_of_constants(args[0]) &&
      (args.size() == 1 || args[1].op() == Op::constant)) {
    const Expr choice = args[0];
    const auto for_arm = [&](size_t arm) {
      args[0] = choice.arg(arm);
      return fold(op, args);
    };
    return select(choice.arg(0), for_arm(1), for_arm(2));
  }

  std::optional<Expr> simpler;
  if (op == Op::select) {
    simpler = simplify_select(args[0], args[1], args[2]);
  } else if (type == DType::i64) {
    simpler = simplify_integer(op, args);
  } else if (is_real(type)) {
    simpler = simplify_real(op, args);
  } else if (type == DType::boolean) {
    simpler = simplify_boolean(op, args);
  }
  if (simpler) return *simpler;
  const DType result = signature.result == Signature::Result::boolean ? DType::boolean : type;
  return intern({.op = op, .type = result, .args = std::move(args)});
}

Expr cast(const Expr& value, DType element) {
  if (value.op() == Op::constant) return fold_cast(value, element);
  if (value.type() == element) return value;
  if (is_choice_of_constants(value))
    return select(value.arg(0), cast(value.arg(1), element), cast(value.arg(2), element));
  const bool converted = value.op() == Op::load || value.op() == Op::cast;
  if (converted && value.element() == element) return value;
  if (value.op() == Op::cast && value.arg(0).type() == DType::boolean && element == DType::boolean) return value.arg(0);
  const DType type = arithmetic_type(element);
  const Bounds range = bounds_of(element);
  if (type == DType::i64 && value.type() == type && value.bounds().within(range.low, range.high)) return value;
  return intern({.op = Op::cast, .type = type, .element = element, .args = {value}});
}

}  // namespace stoker::ir
