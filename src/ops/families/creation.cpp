// Operators that make a tensor from a few numbers.
#include <numbers>

#include "ops/table.h"

namespace stoker::ops {
namespace {

Results constant_of_shape(Node& node) {
  const Shape shape = node.shape_list("shape", 0);
  if (!node.has("value")) return node.map(DType::f32, shape, [](const Index&) { return ir::real(0); });
  const Tensor value = node.tensor("value");
  return node.map(value.dtype(), shape, [&](const Index&) { return value.item(); });
}

Results range(Node& node) {
  node.disregard("stash_type");  // halves are always worked on in FP32
  const DType dtype = common_type({node.input(0), node.input(1), node.input(2)});
  const Expr start = known_item(node.input(0));
  const Expr span = known_item(node.input(1)) - start;
  const Expr step = known_item(node.input(2));
  node.require(negation(equal(step, 0)), "the step is zero");
  const Expr count = is_real(dtype) ? to_integer(apply(Op::ceil, cast(span, DType::f64) / cast(step, DType::f64)))
                                    : select(less(0, step), ceil_div(span, step), ceil_div(-span, -step));
  return node.map(dtype, {maximum(count, 0)}, [&](const Index& i) { return start + cast(i[0], step.type()) * step; });
}

Results eye_like(Node& node) {
  const Tensor x = node.input(0);
  STOKER_CHECK(x.rank() == 2, "expected a matrix, but found {}", x.describe());
  const DType dtype = node.dtype("dtype", x.dtype());
  const int64_t diagonal = node.integer("k", 0);
  return node.map(dtype, x.shape(), [&](const Index& i) { return cast(equal(i[0] + diagonal, i[1]), dtype); });
}

Results one_hot(Node& node) {
  const Tensor positions = node.input(0);
  const Expr depth = to_integer(known_item(node.input(1)));
  const Tensor values = node.input(2);
  node.require(less_equal(0, depth), "the depth is negative");
  node.require_shape(values, {2}, "'values'");
  const int axis = wrap_axis(node.integer("axis", -1), positions.rank() + 1);
  const Shape shape = join({part(positions.shape(), 0, axis), {depth}, part(positions.shape(), axis)});
  return node.map(values.dtype(), shape, [&](const Index& i) {
    const Expr hot = to_integer(positions(join({part(i, 0, axis), part(i, axis + 1)})));
    return select(either(equal(hot, i[axis]), equal(hot, i[axis] - depth)), values({1}), values({0}));
  });
}

/// A window that is a sum of cosines: term k has k periods.
Tensor cosine_window(Node& node, const std::vector<double>& terms) {
  const Expr size = to_integer(known_item(node.input(0)));
  node.require(less_equal(0, size), "the size is negative");
  const Expr period = node.flag("periodic", true) ? size : size - 1;
  const DType dtype = node.dtype("output_datatype", DType::f32);
  return node.map(dtype, {size}, [&](const Index& i) {
    const Expr angle = cast(i[0], DType::f64) * (2 * std::numbers::pi) / cast(period, DType::f64);
    Expr total = like(angle, terms[0]);
    for (size_t k = 1; k < terms.size(); ++k) total = total + apply(Op::cos, angle * k) * terms[k];
    return cast(total, dtype);
  });
}

Results hamming_window(Node& node) {
  if (node.opset() < 29) return cosine_window(node, {25.0 / 46, -21.0 / 46});
  return cosine_window(node, {node.real("alpha", 0.54F), -node.real("beta", 0.46F)});
}

}  // namespace

Family creation_operators() {
  return {
      {"BlackmanWindow",
       [](Node& node) {
         return cosine_window(node, {0.42, -0.5, 0.08});
       }},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"HammingWindow", hamming_window},
      {"HannWindow",
       [](Node& node) {
         return cosine_window(node, {0.5, -0.5});
       }},
      {"OneHot", one_hot},
      {"Range", range},
  };
}

}  // namespace stoker::ops
