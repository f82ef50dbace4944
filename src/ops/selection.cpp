#include "ops/selection.h"

#include "ir/calls.h"
#include "ops/scan.h"

namespace stoker::ops {

Tensor vector_of(Node& node, DType dtype, const Expr& length, const Formula& element) {
  return node.map(dtype, {length}, [&](const Index& i) { return element(i[0]); });
}

Expr bind_count(Node& node, const Expr& count, const Expr& most) {
  const Tensor total = node.map(DType::i64, {}, [&](const Index&) { return count; });
  return node.extent(total.item(), most, "the number of elements that are kept");
}

Tensor scattered(Node& node, const Expr& length, const Expr& count, const Formula& position, const Formula& value) {
  const Tensor zeros = vector_of(node, DType::i64, length, [](const Expr&) { return 0; });
  const Tensor positions =
      vector_of(node, DType::i64, count, [&](const Expr& k) { return clamp(position(k), 0, length - 1); });
  return node.wrap(
      ir::scatter(node.graph(), zeros.value(), positions.value(), vector_of(node, DType::i64, count, value).value()));
}

Tensor sorted_positions(Node& node, const Tensor& keys, const Expr& count, bool descending) {
  return node.wrap(ir::sort(node.graph(), keys.value(), count, {descending}));
}

Selection::Selection(Node& node, const Expr& length, const Formula& holds)
    : flags(vector_of(node, DType::i64, length, [&](const Expr& k) { return to_integer(holds(k)); })),
      ranks(scan(node, flags, 0, Op::add)),
      count(bind_count(node, sum(length, [&](const Expr& k) { return flags({k}); }), length)),
      // The others all land on one spare element.
      positions(scattered(
          node, count + 1, length, [&](const Expr& k) { return select(equal(flags({k}), 0), count, ranks({k}) - 1); },
          std::identity())) {}

}  // namespace stoker::ops
