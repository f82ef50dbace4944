// Operators whose every element follows from the elements at the same place.
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/table.h"

namespace stoker::ops {
namespace {

using Unary = std::function<Expr(const Expr&)>;
using Binary = std::function<Expr(const Expr&, const Expr&)>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Broadcasts the operands together, and applies `formula` to their elements.
Tensor zip(Node& node, DType dtype, const std::vector<Tensor>& operands,
           const std::function<Expr(const Exprs&)>& formula) {
  Shape shape;
  for (const Tensor& operand : operands) shape = node.broadcast(shape, operand.shape());
  return node.map(dtype, shape, [&](const Index& i) {
    Exprs elements;
    for (const Tensor& operand : operands) elements.push_back(operand.broadcast_at(i, shape));
    return formula(elements);
  });
}

Tensor each(Node& node, const Tensor& x, DType dtype, const Unary& formula) {
  return node.map(dtype, x.shape(), [&](const Index& i) { return formula(x(i)); });
}

Tensor each_real(Node& node, const Unary& formula) {
  const Tensor x = node.real_input(0);
  return each(node, x, x.dtype(), formula);
}

Unary function(Op op) {
  return [op](const Expr& x) { return apply(op, x); };
}

Binary combination(Op op) {
  return [op](const Expr& a, const Expr& b) { return ir::apply(op, {a, b}); };
}

auto unary(const Unary& formula) {
  return [formula](Node& node) { return each(node, node.input(0), node.input(0).dtype(), formula); };
}

auto real_unary(const Unary& formula) {
  return [formula](Node& node) { return each_real(node, formula); };
}

/// The result is of type `dtype`, or else of the operands' type.
auto binary(const Binary& formula, std::optional<DType> dtype = {}) {
  return [=](Node& node) {
    const std::vector operands{node.input(0), node.input(1)};
    const DType shared = common_type(operands);
    return zip(node, dtype.value_or(shared), operands, [&](const Exprs& x) { return formula(x[0], x[1]); });
  };
}

auto comparison(const Binary& formula) { return binary(formula, DType::boolean); }

Expr fold(Op op, const Exprs& terms) {
  Expr total = terms[0];
  for (const Expr& term : part(terms, 1)) total = ir::apply(op, {total, term});
  return total;
}

/// Applies `finish` to the fold of all the inputs. Many are taken some at a time, so that no formula is too deep.
Tensor fold_inputs(Node& node, Op op, const Unary& finish) {
  constexpr size_t kMostOperands = 32;
  const DType dtype = common_type(node.inputs());
  std::vector<Tensor> operands;
  for (const Tensor& input : node.inputs()) {
    if (operands.size() == kMostOperands)
      operands = {zip(node, ir::arithmetic_type(dtype), operands, [&](const Exprs& x) { return fold(op, x); })};
    operands.push_back(input);
  }
  return zip(node, dtype, operands, [&](const Exprs& x) { return finish(fold(op, x)); });
}

auto variadic(Op op) {
  return [op](Node& node) { return fold_inputs(node, op, std::identity()); };
}

Expr exp(const Expr& x) { return apply(Op::exp, x); }
Expr log1p(const Expr& x) { return apply(Op::log1p, x); }
Expr abs(const Expr& x) { return apply(Op::abs, x); }
Expr sqrt(const Expr& x) { return apply(Op::sqrt, x); }
Expr tanh(const Expr& x) { return apply(Op::tanh, x); }
Expr sigmoid(const Expr& x) { return apply(Op::sigmoid, x); }
Expr complement(const Expr& x) { return -x - 1; }
Expr relu(const Expr& x) { return maximum(x, 0); }
Expr softplus(const Expr& x) { return relu(x) + log1p(exp(-abs(x))); }
Expr sign(const Expr& x) { return select(less(0, x), like(x, 1), select(less(x, 0), like(x, -1), x)); }
Expr hard_sigmoid(const Expr& x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }

// These forms stay accurate near zero, where a difference of exponentials would cancel.
Expr expm1(const Expr& x) { return tanh(x * 0.5) * (exp(x) + 1); }
Expr cosh(const Expr& x) { return exp(x - std::numbers::ln2) + exp(-x - std::numbers::ln2); }
Expr sinh(const Expr& x) { return tanh(x) * cosh(x); }
Expr atanh(const Expr& x) { return (log1p(x) - log1p(-x)) * 0.5; }
Expr acosh(const Expr& x) { return log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)); }
Expr asinh(const Expr& x) {
  const Expr inverse = 1 / abs(x);
  return sign(x) * log1p(abs(x) + abs(x) / (inverse + sqrt(1 + square(inverse))));
}

Results mean(Node& node) {
  node.real_input(0);
  return fold_inputs(node, Op::add, [&](const Expr& total) { return average(total, node.input_count()); });
}

Results power(Node& node) {
  const Tensor base = node.input(0);
  return zip(node, base.dtype(), {base, node.input(1)}, [&](const Exprs& operands) {
    const bool integer_to_real_power = !is_real(operands[0].type()) && is_real(operands[1].type());
    const DType type = integer_to_real_power ? DType::f64 : operands[0].type();
    return cast(ir::apply(Op::pow, {cast(operands[0], type), cast(operands[1], type)}), operands[0].type());
  });
}

Results modulo(Node& node) {
  const bool sign_of_dividend = node.flag("fmod");
  return binary([&](const Expr& a, const Expr& b) {
    if (!sign_of_dividend && !is_real(a.type())) return a % b;
    const Expr rest = ir::apply(Op::rem, {a, b});
    if (sign_of_dividend) return rest;
    return select(less(sign(rest) * sign(b), 0), rest + b, rest);
  })(node);
}

Results bit_shift(Node& node) {
  const bool left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return binary(combination(left ? Op::shift_left : Op::shift_right))(node);
}

Results where(Node& node) {
  const std::vector operands{node.input(0), node.input(1), node.input(2)};
  STOKER_CHECK(operands[0].dtype() == DType::boolean, "the condition is {}, not BOOL", operands[0].describe());
  return zip(node, common_type({operands[1], operands[2]}), operands,
             [](const Exprs& x) { return select(x[0], x[1], x[2]); });
}

Results clip(Node& node) {
  const auto limit = [&](const Expr& x, Op op, const std::string& name, int position) {
    if (node.has(name)) return ir::apply(op, {x, like(x, node.real(name))});
    const std::optional<Tensor> bound = node.optional_input(position);
    return bound ? ir::apply(op, {x, bound->item()}) : x;
  };
  return unary([&](const Expr& x) { return limit(limit(x, Op::max, "min", 1), Op::min, "max", 2); })(node);
}

Results is_inf(Node& node) {
  const Expr negative = ir::truth(node.flag("detect_negative", true));
  const Expr positive = ir::truth(node.flag("detect_positive", true));
  return each(node, node.real_input(0), DType::boolean, [&](const Expr& x) {
    return either(both(negative, equal(x, like(x, -kInfinity))), both(positive, equal(x, like(x, kInfinity))));
  });
}

Results is_nan(Node& node) { return each(node, node.real_input(0), DType::boolean, function(Op::is_nan)); }

Unary gelu_of(Node& node) {
  if (node.choice("approximate", {"none", "tanh"}) == "none") return function(Op::gelu);
  return
      [](const Expr& x) { return x * 0.5 * (1 + tanh((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi))); };
}

Unary swish_of(Node& node) {
  return [alpha = node.real("alpha", 1)](const Expr& x) { return x * sigmoid(x * alpha); };
}

/// activation(a) * b
auto gated(Unary (*activation_of)(Node&)) {
  return [activation_of](Node& node) {
    node.real_input(0);
    const Unary activation = activation_of(node);
    return binary([&](const Expr& a, const Expr& b) { return activation(a) * b; })(node);
  };
}

/// An activation with one parameter, "alpha".
auto with_alpha(float fallback, Expr (*formula)(const Expr&, double)) {
  return [=](Node& node) {
    const double alpha = node.real("alpha", fallback);
    return each_real(node, [&](const Expr& x) { return formula(x, alpha); });
  };
}

Expr elu(const Expr& x, double alpha) { return select(less(x, 0), expm1(x) * alpha, x); }
Expr celu(const Expr& x, double alpha) { return select(less(x, 0), expm1(x / alpha) * alpha, x); }
Expr leaky_relu(const Expr& x, double alpha) { return select(less(x, 0), x * alpha, x); }
Expr thresholded_relu(const Expr& x, double alpha) { return select(less(like(x, alpha), x), x, 0); }

Results selu(Node& node) {
  const double alpha = node.real("alpha", 1.67326319F);
  const double gamma = node.real("gamma", 1.05070102F);
  return each_real(node, [&](const Expr& x) { return elu(x, alpha) * gamma; });
}

Results hard_sigmoid_operator(Node& node) {
  return each_real(node,
                   [&](const Expr& x) { return hard_sigmoid(x, node.real("alpha", 0.2F), node.real("beta", 0.5F)); });
}

Results shrink(Node& node) {
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5F);
  return unary([&](const Expr& element) {
    const Expr x = is_real(element.type()) ? element : cast(element, DType::f64);
    return cast(select(less(x, like(x, -limit)), x + bias, select(less(like(x, limit), x), x - bias, 0)),
                element.type());
  })(node);
}

}  // namespace

Family pointwise_operators() {
  using X = const Expr&;
  return {
      {"Abs", unary(abs)},
      {"Acos", real_unary(function(Op::acos))},
      {"Acosh", real_unary(acosh)},
      {"Add", binary(combination(Op::add))},
      {"And", binary(ir::both)},
      {"Asin", real_unary(function(Op::asin))},
      {"Asinh", real_unary(asinh)},
      {"Atan", real_unary(function(Op::atan))},
      {"Atanh", real_unary(atanh)},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary(combination(Op::bit_and))},
      {"BitwiseNot", unary(complement)},
      {"BitwiseOr", binary(combination(Op::bit_or))},
      {"BitwiseXor", binary(combination(Op::bit_xor))},
      {"Ceil", real_unary(function(Op::ceil))},
      {"Celu", with_alpha(1, celu)},
      {"Clip", clip},
      {"Cos", real_unary(function(Op::cos))},
      {"Cosh", real_unary(cosh)},
      {"Div", binary(combination(Op::div))},
      {"Elu", with_alpha(1, elu)},
      {"Equal", comparison(ir::equal)},
      {"Erf", real_unary(function(Op::erf))},
      {"Exp", real_unary(exp)},
      {"Expm1", real_unary(expm1)},
      {"Floor", real_unary(function(Op::floor))},
      {"GeGLU", gated(gelu_of)},
      {"Gelu", [](Node& node) { return each_real(node, gelu_of(node)); }},
      {"Greater", comparison([](X a, X b) { return less(b, a); })},
      {"GreaterOrEqual", comparison([](X a, X b) { return less_equal(b, a); })},
      {"HardSigmoid", hard_sigmoid_operator},
      {"HardSwish", real_unary([](X x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); })},
      {"IsInf", is_inf},
      {"IsNaN", is_nan},
      {"LeakyRelu", with_alpha(0.01F, leaky_relu)},
      {"Less", comparison(ir::less)},
      {"LessOrEqual", comparison(ir::less_equal)},
      {"Log", real_unary(function(Op::log))},
      {"Log1p", real_unary(log1p)},
      {"Max", variadic(Op::max)},
      {"Mean", mean},
      {"Min", variadic(Op::min)},
      {"Mish", real_unary([](X x) { return x * tanh(softplus(x)); })},
      {"Mod", modulo},
      {"Mul", binary(combination(Op::mul))},
      {"Neg", unary(function(Op::neg))},
      {"Not", unary(ir::negation)},
      {"Or", binary(ir::either)},
      {"PRelu", binary([](X x, X slope) { return select(less(x, 0), x * slope, x); })},
      {"Pow", power},
      {"Reciprocal", real_unary([](X x) { return 1 / x; })},
      {"Relu", unary(relu)},
      {"Round", real_unary(function(Op::round))},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", real_unary(sigmoid)},
      {"Sign", unary(sign)},
      {"Sin", real_unary(function(Op::sin))},
      {"Sinh", real_unary(sinh)},
      {"Softplus", real_unary(softplus)},
      {"Softsign", real_unary([](X x) { return x / (1 + abs(x)); })},
      {"Sqrt", real_unary(sqrt)},
      {"Sub", binary(combination(Op::sub))},
      {"Sum", variadic(Op::add)},
      {"SwiGLU", gated(swish_of)},
      {"Swish", [](Node& node) { return each_real(node, swish_of(node)); }},
      {"Tan", real_unary([](X x) { return apply(Op::sin, x) / apply(Op::cos, x); })},
      {"Tanh", real_unary(tanh)},
      {"ThresholdedRelu", with_alpha(1, thresholded_relu)},
      {"Where", where},
      {"Xor", binary([](X a, X b) { return negation(equal(a, b)); })},
  };
}

}  // namespace stoker::ops
