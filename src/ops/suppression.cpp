#include "ops/suppression.h"

#include "ir/calls.h"

namespace stoker::ops {

Tensor suppress(Node& node, const Tensor& corners, const Tensor& scores, const SuppressionRule& rule) {
  const Tensor sides = node.map(DType::f32, corners.shape(), [&](const Index& i) {
    const Expr a = to_real(corners(with(i, 3, i[3] % 2))), b = to_real(corners(with(i, 3, i[3] % 2 + 2)));
    return select(less(i[3], 2), minimum(a, b), maximum(a, b));
  });
  const Tensor limits = node.map(DType::f64, {3}, [&](const Index& i) {
    const auto wide = [](const Expr& x) { return cast(x, DType::f64); };
    return select(equal(i[0], 0), wide(rule.least_score),
                  select(equal(i[0], 1), wide(rule.most_overlap), wide(rule.most_kept)));
  });
  const Expr room =
      clamp(rule.most_kept.has(Op::load) ? rule.most_kept.bounds().high : rule.most_kept, 0, scores.extent(2));
  const Tensor in_each_row = sides.broadcast_to(with(sides.shape(), 1, scores.extent(1)));
  return node.wrap(
      ir::suppress(node.graph(), scores.cast_to(DType::f32).value(), in_each_row.value(), limits.value(), room));
}

Tensor as_corners(Node& node, const Tensor& boxes, bool centred) {
  if (!centred) return boxes;
  const int last = boxes.rank() - 1;
  return node.map(boxes.dtype(), boxes.shape(), [&](const Index& i) {
    return corner_of_centred(boxes(with(i, last, i[last] % 2)), boxes(with(i, last, i[last] % 2 + 2)), i[last]);
  });
}

Expr corner_of_centred(const Expr& centre, const Expr& size, const Expr& k) {
  return select(less(k, 2), centre - size * 0.5, centre + size * 0.5);
}

}  // namespace stoker::ops
