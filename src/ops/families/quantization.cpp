// Conversions between reals and the integers that stand for them.
#include "ops/table.h"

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

Expr quantize(const Expr& steps, const Expr& zero, DType dtype) {
  return cast(saturate(apply(Op::round, steps) + cast(zero, steps.type()), dtype), dtype);
}

Results quantize_linear(Node& node) {
  node.disregard("saturate");  // it concerns only the 8-bit reals
  const Tensor x = node.input(0);
  const Tensor scale = spread(node, node.input(1), x);
  std::optional<Tensor> zero = node.optional_input(2);
  if (zero) zero = spread(node, *zero, x);
  const DType dtype = node.dtype("output_dtype", zero ? zero->dtype() : DType::u8);
  const DType precision = node.dtype("precision", is_real(scale.dtype()) ? scale.dtype() : DType::f32);
  STOKER_CHECK(is_integer(dtype), "it cannot quantise to {}", info(dtype).label);
  return node.map(dtype, x.shape(), [&](const Index& i) {
    return quantize(cast(cast(x(i), precision) / cast(scale(i), precision), precision), zero ? (*zero)(i) : 0, dtype);
  });
}

Results dequantize_linear(Node& node) {
  const Tensor x = node.input(0);
  const Tensor scale = spread(node, node.real_input(1), x);
  std::optional<Tensor> zero = node.optional_input(2);
  if (zero) zero = spread(node, *zero, x);
  const DType dtype = node.dtype("output_dtype", scale.dtype());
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
  const Tensor zero =
      node.map(DType::u8, {}, [&](const Index&) { return quantize(-low / scale.item(), 0, DType::u8); });
  return {node.map(DType::u8, x.shape(),
                   [&](const Index& i) { return quantize(x(i) / scale.item(), zero.item(), DType::u8); }),
          scale, zero};
}

}  // namespace

Family quantization_operators() {
  return {
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"QuantizeLinear", quantize_linear},
  };
}

}  // namespace stoker::ops
