// Arithmetic on constants, by the same functions that the devices run.
#include <bit>
#include <cstring>

#include "base/error.h"
#include "ir/element_type.h"
#include "ir/expr_node.h"
#include "ir/scalar.h"

namespace stoker::ir {
namespace {

template <class T>
T value_of(const Expr& constant) {
  if constexpr (scalar::kReal<T>) return static_cast<T>(std::bit_cast<double>(constant.node().bits));
  return static_cast<T>(constant.node().bits);
}

template <class T>
Expr constant_of(T value) {
  if constexpr (scalar::kEncoded<T>) {
    return constant_of(scalar::widen(value));
  } else if constexpr (scalar::kReal<T>) {
    return real(value, sizeof(T) == 8 ? DType::f64 : DType::f32);
  } else if constexpr (scalar::kSame<T, bool>) {
    return truth(value);
  } else if constexpr (scalar::kSame<T, scalar::u64>) {
    return intern({.type = DType::u64, .bits = static_cast<int64_t>(value)});
  } else {
    return value;
  }
}

template <class Work>
Expr with_arithmetic_type(DType type, Work work) {
  if (type == DType::i64) return work(scalar::i64{});
  if (type == DType::f32) return work(scalar::f32{});
  if (type == DType::f64) return work(scalar::f64{});
  return type == DType::u64 ? work(scalar::u64{}) : work(bool{});
}

template <class T>
struct Takes {
  static constexpr bool any = true;
  static constexpr bool boolean = scalar::kSame<T, bool>;
  static constexpr bool number = !boolean;
  static constexpr bool real = scalar::kReal<T>;
  static constexpr bool integer = number && !real;
};

template <class T>
Expr fold_as(Op op, std::span<const Expr> args) {
#define STOKER_ARGS_1 value_of<T>(args[0])
#define STOKER_ARGS_2 STOKER_ARGS_1, value_of<T>(args[1])
#define STOKER_ARGS_3 value_of<bool>(args[0]), value_of<T>(args[1]), value_of<T>(args[2])
#define STOKER_FOLD(name, arity, operands, result) \
  if constexpr (Takes<T>::operands)                \
    if (op == Op::name) return constant_of(scalar::name(STOKER_ARGS_##arity));
  STOKER_SCALAR_OPS(STOKER_FOLD)
  fail("'{}' does not take {}", name(op), info(args.back().type()).label);
}

}  // namespace

Expr fold(Op op, std::span<const Expr> args) {
  return with_arithmetic_type(args.back().type(), [&]<class T>(T) { return fold_as<T>(op, args); });
}

Expr fold_cast(const Expr& value, DType element) {
  return with_arithmetic_type(value.type(), [&]<class From>(From) {
    return with_element_type(element,
                             [&]<class To>(To) { return constant_of(scalar::convert<To>(value_of<From>(value))); });
  });
}

Expr constant_at(const std::byte* address, DType dtype) {
  if (dtype == DType::boolean) return truth(*address != std::byte{0});
  return with_element_type(dtype, [&]<class T>(T element) {
    std::memcpy(&element, address, sizeof element);
    return constant_of(element);
  });
}

void write_constant(std::byte* address, DType dtype, const Expr& value) {
  with_arithmetic_type(value.type(), [&]<class From>(From) {
    with_element_type(dtype, [&]<class To>(To element) {
      element = scalar::convert<To>(value_of<From>(value));
      std::memcpy(address, &element, sizeof element);
    });
    return Expr();
  });
}

Expr encode(const Expr& value, DType element) {
  STOKER_CHECK(value.type() == arithmetic_type(element), "{} is not the value of a {}", to_string(value),
               info(element).label);
  if (value.op() != Op::constant)
    return intern({.op = Op::encode, .type = DType::u64, .element = element, .args = {value}});
  scalar::u64 bits = 0;
  write_constant(reinterpret_cast<std::byte*>(&bits), element, value);
  return constant_of(bits);
}

Expr decode(const Expr& bits, DType element) {
  const Expr word = cast(bits, DType::u64);
  if (!is_real(element)) return cast(word, element);
  if (word.op() == Op::constant) return constant_at(reinterpret_cast<const std::byte*>(&word.node().bits), element);
  return intern({.op = Op::decode, .type = arithmetic_type(element), .element = element, .args = {word}});
}

int64_t evaluate(const Expr& size, std::span<const int64_t> symbols) {
  const auto arg = [&](size_t position) -> scalar::i64 { return evaluate(size.arg(position), symbols); };
  switch (size.op()) {
    case Op::constant:
      return size.node().bits;
    case Op::symbol:
      STOKER_CHECK(size.id() < std::ssize(symbols), "the size {} has no value", to_string(size));
      return symbols[size.id()];
    case Op::floor_div:
      return scalar::floor_div(arg(0), arg(1));
    case Op::add:
    case Op::mul: {
      scalar::i64 result = arg(0);
      for (size_t position = 1; position < size.args().size(); ++position)
        result = size.op() == Op::add ? scalar::add(result, arg(position)) : scalar::mul(result, arg(position));
      return result;
    }
    default:
      break;
  }
  const Expr value = rewrite(size, [&](const Expr& part) -> std::optional<Expr> {
    if (part.op() != Op::symbol) return std::nullopt;
    const int64_t bits = evaluate(part, symbols);
    return is_real(part.type()) ? real(std::bit_cast<double>(bits), DType::f64) : bits;
  });
  STOKER_CHECK(value.op() == Op::constant, "{} is not a size", to_string(size));
  return value.node().bits;
}

}  // namespace stoker::ir
