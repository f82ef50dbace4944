// Operators that change the element type.
#include "ops/table.h"

namespace stoker::ops {
namespace {

/// A cast gives the nearest power of two. To round up or down, the fraction's bits carry or are dropped beforehand.
Expr rounded_to_power_of_two(const Expr& x, std::string_view mode) {
  if (mode == "nearest") return x;
  constexpr int64_t kFraction = (int64_t{1} << 52) - 1;
  const Expr bits = encode(cast(x, DType::f64), DType::f64);
  const Expr rounded = ir::apply(Op::bit_and, {mode == "up" ? bits + kFraction : bits, ~kFraction});
  return select(apply(Op::is_nan, x), x, to_real(decode(rounded, DType::f64)));
}

Tensor convert(Node& node, DType dtype) {
  const Tensor x = node.input(0);
  const bool saturates = node.flag("saturate", true);
  const std::string_view rounding = node.choice("round_mode", {"up", "down", "nearest"});
  if (!is_real(dtype) || size_of(dtype) > 1 || x.dtype() == dtype) return x.cast_to(dtype);
  return node.map(dtype, x.shape(), [&](const Index& i) {
    const Expr held = saturates ? saturate(to_real(x(i)), dtype) : to_real(x(i));
    return cast(dtype == DType::f8e8m0 ? rounded_to_power_of_two(held, rounding) : held, dtype);
  });
}

Results bit_cast(Node& node) {
  const Tensor x = node.input(0);
  const DType dtype = node.dtype("to");
  STOKER_CHECK(info(dtype).bits == info(x.dtype()).bits, "the elements of {} are not as wide as {}", x.describe(),
               info(dtype).label);
  return node.map(dtype, x.shape(),
                  [&](const Index& i) { return decode(encode(cast(x(i), x.dtype()), x.dtype()), dtype); });
}

}  // namespace

Family conversion_operators() {
  return {
      {"BitCast", bit_cast},
      {"Cast", [](Node& node) { return convert(node, node.dtype("to")); }},
      {"CastLike", [](Node& node) { return convert(node, node.input(1).dtype()); }},
  };
}

}  // namespace stoker::ops
