// What calibration and verification need to know of a tensor, in far fewer bytes than the tensor.
#include <algorithm>
#include <cmath>

#include "ops/table.h"

namespace stoker::ops {
namespace {

/// The largest magnitude in each channel or row, where NaN counts as infinite.
Tensor peaks(Node& node, Tensor x) {
  // The views of a tensor share its peaks.
  if (const ir::Node& view = x.graph()[x.value()]; is_view(view) && node.wrap(view.operands[0]).count() == x.count())
    x = node.wrap(view.operands[0]);
  const size_t kept = std::clamp(x.rank() - 1, 0, 2);
  const Shape row = part(x.shape(), kept);
  return node.map(DType::f32, part(x.shape(), 0, kept), [&](const Index& index) {
    return reduce(Op::max, product(row), [&](const Expr& k) {
      const Expr element = to_real(x(join({index, unflatten(k, row)})));
      return select(apply(Op::is_nan, element), ir::real(INFINITY), apply(Op::abs, element));
    });
  });
}

/// Elements from all over the tensor, or all of a small one.
Tensor scattered(Node& node, const Tensor& x, int64_t most) {
  constexpr int64_t kStride = 1000003;  // a prime, which keeps clear of the periods of the axes
  return node.map(DType::f32, {minimum(x.count(), most)}, [&](const Index& index) {
    return to_real(x(unflatten(index[0] * kStride % maximum(x.count(), 1), x.shape())));
  });
}

/// The peaks, at most `elements` of the elements, and their number. All but a real tensor counts as empty.
Results summary(Node& node) {
  const int64_t most = node.integer("elements");
  const Item item = node.item(0);
  const auto* x = std::get_if<Tensor>(&item);
  const Tensor nothing = node.map(DType::f32, {0}, [](const Index&) { return ir::real(0); });
  const bool is_measured = x != nullptr && is_real(x->dtype());
  return {is_measured ? peaks(node, *x) : nothing, is_measured && most > 0 ? scattered(node, *x, most) : nothing,
          node.map(DType::i64, {}, [&](const Index&) { return is_measured ? x->count() : Expr(0); })};
}

}  // namespace

Family summary_operators() { return {{"Summary", summary, "stoker"}}; }

}  // namespace stoker::ops
