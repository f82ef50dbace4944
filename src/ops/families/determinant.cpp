// Det, by Gaussian elimination with row pivoting. Each step leaves matrices that are one smaller.
#include "ops/compose.h"

namespace stoker::ops {
namespace {

/// The steps are spelled out in the plan, so their number needs a limit.
constexpr int64_t kLargestOrder = 256;

Results determinant(Node& node) {
  const Tensor x = node.real_input(0, 2);
  const int64_t order = known(x.extent(-1), "the order of the matrices");
  STOKER_CHECK(order <= kLargestOrder, "matrices of order {} are not supported; the most is {}", order, kLargestOrder);
  node.require_equal(x.extent(-2), order, "the extents of a matrix");
  const Shape batch = part(x.shape(), 0, x.rank() - 2);
  const Expr count = product(batch);
  const DType wide = ir::arithmetic_type(x.dtype());

  Tensor rest = x.reshaped({count, order, order});
  Tensor result = node.map(wide, {count}, [&](const Index&) { return ir::constant(1, wide); });
  for (int64_t size = order; size > 0; --size) {
    const Tensor best = call(node, "ArgMax", {call(node, "Abs", {rest.sliced(2, 0, 1)})}, {{"axis", 1}});
    const auto pivot_row = [&](const Index& i) { return clamp(best({i[0], 0, 0}), 0, size - 1); };
    const auto pivot = [&](const Index& i) { return rest({i[0], pivot_row(i), 0}); };
    result = node.map(wide, {count},
                      [&](const Index& i) { return result(i) * select(equal(pivot_row(i), 0), pivot(i), -pivot(i)); });
    if (size == 1) break;
    const Shape shape{count, size - 1, size - 1};
    const Index i = ir::indices_of(shape);
    const Expr row = select(equal(i[1] + 1, pivot_row(i)), 0, i[1] + 1);
    const Expr factor = select(equal(pivot(i), 0), 0, rest({i[0], row, 0}) / pivot(i));
    const Expr element = rest({i[0], row, i[2] + 1}) - factor * rest({i[0], pivot_row(i), i[2] + 1});
    // A step reads the one before under several conditions, so the code of fused steps would grow exponentially.
    rest = node.wrap(node.graph().add({.dtype = wide, .shape = shape, .operation = ir::Map{element}, .stored = true}));
  }
  return result.cast_to(x.dtype()).reshaped(batch);
}

}  // namespace

Family determinant_operators() { return {{"Det", determinant}}; }

}  // namespace stoker::ops
