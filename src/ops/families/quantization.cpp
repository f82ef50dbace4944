// Conversions between reals and the narrow numbers that stand for them, and products of those.
#include "ops/compose.h"

namespace stoker::ops {
namespace {

/// A scale or zero point, spread over the shape of `x`: one for the tensor, for each place on an axis, or for each
/// block.
Tensor spread(Node& node, const Tensor& parameter, const Tensor& x) {
  const int64_t position = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  return node.map(parameter.dtype(), x.shape(), [&](const Index& i) {
    if (parameter.count().is(1)) return parameter.item();
    const int axis = x.axis(position);
    const Shape expected = block > 0 ? with(x.shape(), axis, ceil_div(x.extent(axis), block)) : Shape{x.extent(axis)};
    node.require_shape(parameter, expected, "a scale or zero point");
    return parameter(block > 0 ? with(i, axis, i[axis] / block) : Index{i[axis]});
  });
}

Results quantize_linear(Node& node) {
  const bool saturates = node.flag("saturate", true);
  const Tensor x = node.input(0);
  const Tensor scale = spread(node, node.input(1), x);
  std::optional<Tensor> zero = node.optional_input(2);
  if (zero) zero = spread(node, *zero, x);
  const DType dtype = node.dtype("output_dtype", zero ? zero->dtype() : DType::u8);
  const DType precision =
      node.dtype("precision", is_real(scale.dtype()) && size_of(scale.dtype()) > 1 ? scale.dtype() : DType::f32);
  STOKER_CHECK(is_integer(dtype) || (is_real(dtype) && size_of(dtype) == 1), "it cannot quantise to {}",
               info(dtype).label);
  return node.map(dtype, x.shape(), [&](const Index& i) {
    const Expr steps = cast(cast(x(i), precision) / cast(scale(i), precision), precision);
    const Expr offset = zero ? (*zero)(i) : 0;
    if (is_integer(dtype) || saturates) return quantised(steps, dtype, offset);
    return cast(to_real(steps) + to_real(offset), dtype);
  });
}

Results dequantize_linear(Node& node) {
  const Tensor x = node.input(0);
  const Tensor scale = spread(node, node.real_input(1), x);
  std::optional<Tensor> zero = node.optional_input(2);
  if (zero) zero = spread(node, *zero, x);
  const DType dtype = node.dtype("output_dtype", size_of(scale.dtype()) > 1 ? scale.dtype() : DType::f32);
  const DType wide = ir::arithmetic_type(dtype);
  return node.map(dtype, x.shape(),
                  [&](const Index& i) { return cast(zero ? x(i) - (*zero)(i) : x(i), wide) * cast(scale(i), wide); });
}

Results dynamic_quantize_linear(Node& node) {
  const Tensor x = node.real_input(0);
  const auto extreme = [&](Op op) {
    return node.map(DType::f32, {}, [&](const Index&) {
      return ir::apply(op, {reduce(op, x.count(), [&](const Expr& k) { return x(unflatten(k, x.shape())); }), 0});
    });
  };
  const Expr low = extreme(Op::min).item();
  const Expr range = extreme(Op::max).item() - low;
  const Tensor scale = node.map(DType::f32, {}, [&](const Index&) { return select(equal(range, 0), 1, range / 255); });
  const Tensor zero = node.map(DType::u8, {}, [&](const Index&) { return quantised(-low / scale.item(), DType::u8); });
  return {node.map(DType::u8, x.shape(),
                   [&](const Index& i) { return quantised(x(i) / scale.item(), DType::u8, zero.item()); }),
          scale, zero};
}

/// A scale or zero point of a product's operand, shaped to broadcast: a vector runs along the axis that has `trailing`
/// axes after it.
Tensor aligned(const Tensor& parameter, int trailing) {
  return parameter.rank() == 1 ? parameter.reshaped(join({parameter.shape(), Shape(trailing, 1)})) : parameter;
}

/// An 8-bit operand less its zero point, as reals. Tensor cores hold those exactly, in every precision.
Tensor centred(Node& node, const Tensor& x, const std::optional<Tensor>& zero, int trailing, DType dtype = DType::f32) {
  STOKER_CHECK(size_of(x.dtype()) == 1, "expected elements of 8 bits, but found {}", x.describe());
  if (!zero) return x.cast_to(dtype);
  common_type({x, *zero});
  const Tensor offset = node.stretch(aligned(*zero, std::clamp(x.rank() - 1, 0, std::max(trailing, 0))), x.shape());
  return node.map(dtype, x.shape(), [&](const Index& i) { return cast(x(i) - offset(i), dtype); });
}

/// FP32 holds any sum of 256 products of bytes exactly. So the inner axis is cut into runs of that length, which are
/// multiplied as reals, and only the runs' sums are added as integers.
Results matmul_integer(Node& node) {
  constexpr int64_t kRun = 256;
  const Tensor a = centred(node, node.input(0), node.optional_input(2), 1);
  const Tensor b = centred(node, node.input(1), node.optional_input(3), 0);
  const Expr inner = a.extent(-1);
  if (proved(less_equal(inner, kRun))) return call(node, "MatMul", {a, b}).cast_to(DType::i32);
  if (b.rank() != 2) return call(node, "MatMul", {a.cast_to(DType::i32), b.cast_to(DType::i32)});

  node.require_equal(inner, b.extent(0), "the inner extents of a product");
  const Shape rows = part(a.shape(), 0, a.rank() - 1);
  const Expr runs = ceil_div(inner, kRun);
  const Tensor left = node.map(DType::f32, {runs, product(rows), kRun}, [&](const Index& i) {
    const Expr k = i[0] * kRun + i[2];
    return select(less(k, inner), a(join({unflatten(i[1], rows), {k}})), 0);
  });
  const Tensor right = node.map(DType::f32, {runs, kRun, b.extent(1)}, [&](const Index& i) {
    const Expr k = i[0] * kRun + i[1];
    return select(less(k, inner), b({k, i[2]}), 0);
  });
  const Tensor sums = node.matmul(left, right);
  return node.map(DType::i32, join({rows, {b.extent(1)}}), [&](const Index& i) {
    return sum(runs, [&](const Expr& run) { return to_integer(sums({run, flatten(i, rows), i.back()})); });
  });
}

Tensor convolve(Node& node, const Operands& operands) {
  return call(node, "Conv", operands,
              hand_on(node, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
}

Results conv_integer(Node& node) {
  const Tensor x = centred(node, node.input(0), node.optional_input(2), 0, DType::f64);
  const Tensor weights = centred(node, node.input(1), node.optional_input(3), x.rank() - 1, DType::f64);
  return convolve(node, {x, weights}).cast_to(DType::i32);
}

/// The result of a QLinear product, given its sums and the scales of its operands.
Tensor requantized(Node& node, const Tensor& sums, const Tensor& a_scale, const Tensor& b_scale) {
  const auto everywhere = [&](const Tensor& parameter) {
    return node.stretch(parameter.count().is(1) ? parameter.reshaped({}) : parameter, sums.shape());
  };
  const Tensor zero = everywhere(aligned(node.input(7), 1));
  const Tensor y_scale = everywhere(aligned(node.real_input(6), 1));
  return node.map(zero.dtype(), sums.shape(), [&](const Index& i) {
    const Expr steps =
        sums(i) * (to_real(everywhere(a_scale)(i)) * to_real(everywhere(b_scale)(i)) / to_real(y_scale(i)));
    return quantised(steps, zero.dtype(), zero(i));
  });
}

Results qlinear_matmul(Node& node) {
  const Tensor a = centred(node, node.input(0), node.input(2), 1);
  const Tensor b = centred(node, node.input(3), node.input(5), 0);
  return requantized(node, call(node, "MatMul", {a, b}), aligned(node.real_input(1), 1), node.real_input(4));
}

Results qlinear_conv(Node& node) {
  const Tensor x = centred(node, node.input(0), node.input(2), 0);
  const Tensor weights = centred(node, node.input(3), node.input(5), x.rank() - 1);
  std::optional<Tensor> bias = node.optional_input(8);
  if (bias) bias = bias->cast_to(DType::f32);
  const Tensor sums = convolve(node, {x, weights, bias});
  return requantized(node, sums, node.real_input(1), aligned(node.real_input(4), x.rank() - 2));
}

}  // namespace

Family quantization_operators() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize_linear},
  };
}

}  // namespace stoker::ops
