#include "ir/levels.h"

#include "ir/element_type.h"

namespace stoker::ir {

Expr saturate(const Expr& x, DType dtype) {
  if (is_real(dtype)) {
    const Expr most = with_element_type(dtype, [&]<class T>(T) {
      if constexpr (requires { T::kLargest; }) return constant(widen(T{T::kLargest}), x.type());
      return Expr();
    });
    return most.empty() ? x : clamp(x, -most, most);
  }
  if (!is_integer(dtype) || size_of(dtype) == sizeof(int64_t)) return x;
  const int64_t span = int64_t{1} << info(dtype).bits;
  const int64_t least = info(dtype).kind == DTypeInfo::Kind::signed_integer ? -span / 2 : 0;
  return clamp(x, least, least + span - 1);
}

Expr quantised(const Expr& steps, DType dtype, const Expr& zero) {
  const Expr nearest = is_real(dtype) ? steps : apply(Op::round, {steps});
  return cast(saturate(nearest + cast(zero, steps.type()), dtype), dtype);
}

std::optional<Quantised> as_quantised(const Expr& level) {
  if (level.op() != Op::cast || !is_level_type(level.element()) || level.arg(0).type() != DType::f32)
    return std::nullopt;
  Quantised found{level.arg(0), level.element()};
  const auto peel = [&](Op op) {
    if (found.steps.op() == op) found.steps = Expr(found.steps.arg(0));
  };
  peel(Op::min);
  peel(Op::max);
  if (!is_real(found.dtype)) {
    if (found.steps.op() == Op::add) found.zero = cast(found.steps.arg(1), DType::i64).integer().value_or(0);
    peel(Op::add);
    peel(Op::round);
  }
  return quantised(found.steps, found.dtype, found.zero) == level ? std::optional(found) : std::nullopt;
}

std::optional<Quantised> as_quantised(const Node& node) {
  const auto* map = node.as<Map>();
  return map && is_level_type(node.dtype) ? as_quantised(map->body) : std::nullopt;
}

}  // namespace stoker::ir
