#include "ops/suppression.h"

#include <cmath>

#include "ops/loop.h"
#include "ops/selection.h"

namespace stoker::ops {
namespace {

/// Boxes as [image, class, candidate, side], with the sides in the order: top, left, bottom, right.
Tensor sides_of(Node& node, const Tensor& boxes, const Tensor& order, bool centred) {
  return node.map(boxes.dtype(), join({order.shape(), {4}}), [&](const Index& i) {
    const Expr box = position_at(order, part(i, 0, 3), boxes.extent(1));
    const Expr a = boxes({i[0], box, i[3] % 2}), b = boxes({i[0], box, i[3] % 2 + 2});
    return centred ? select(less(i[3], 2), a - b * 0.5, a + b * 0.5)
                   : select(less(i[3], 2), minimum(a, b), maximum(a, b));
  });
}

Expr overlap_exceeds(const Tensor& sides, const Index& a, const Index& b, const Expr& threshold) {
  Expr shared = 1, area_a = 1, area_b = 1;
  for (const int axis : {0, 1}) {
    const auto low = [&](const Index& box) { return sides(join({box, {axis}})); };
    const auto high = [&](const Index& box) { return sides(join({box, {axis + 2}})); };
    shared = shared * maximum(minimum(high(a), high(b)) - maximum(low(a), low(b)), 0);
    area_a = area_a * (high(a) - low(a));
    area_b = area_b * (high(b) - low(b));
  }
  return less(cast(threshold, shared.type()), shared / (area_a + area_b - shared));
}

/// Greedy suppression keeps a candidate unless a better one that it keeps overlaps it. Applying that rule to all at
/// once, again and again, settles on the same answer, in as many rounds as the longest chain of overlaps has links.
Tensor survivors(Node& node, const Tensor& candidates, const Tensor& sides, const Expr& threshold) {
  const Shape& shape = candidates.shape();
  const auto round = [&](const Expr&, const Items& carried) {
    const Tensor kept = as_tensor(carried[0]);
    const Tensor next = node.map(DType::boolean, shape, [&](const Index& i) {
      return both(candidates(i), negation(reduce(Op::logical_or, shape[2], [&](const Expr& k) {
                    const Index better = with(i, 2, k);
                    return select(both(less(k, i[2]), kept(better)), overlap_exceeds(sides, better, i, threshold),
                                  ir::truth(false));
                  })));
    });
    const Tensor changed = node.map(DType::boolean, {}, [&](const Index&) {
      return reduce(Op::logical_or, kept.count(), [&](const Expr& k) {
        return negation(equal(kept(unflatten(k, shape)), next(unflatten(k, shape))));
      });
    });
    return Iteration{next, {}, known_item(changed)};
  };
  return as_tensor(loop(node, INT64_MAX, candidates, round)[0]);
}

}  // namespace

Suppression suppress(Node& node, const Tensor& boxes, const Tensor& scores, const SuppressionRule& rule) {
  STOKER_CHECK(scores.rank() == 3, "the scores must have 3 axes, but are {}", scores.describe());
  node.require_shape(boxes, {scores.extent(0), scores.extent(2), 4}, "the boxes");
  const Expr none = ir::constant(-INFINITY, scores.dtype());
  const Tensor passing = node.map(scores.dtype(), scores.shape(), [&](const Index& i) {
    return select(less(cast(rule.least_score, none.type()), scores(i)), scores(i), none);
  });

  // Only as many are sorted and compared as pass in the class that has most.
  const Shape classes = part(scores.shape(), 0, 2);
  const Tensor passed = node.map(DType::i64, classes, [&](const Index& i) {
    return sum(scores.extent(2), [&](const Expr& k) { return to_integer(less(none, passing({i[0], i[1], k}))); });
  });
  const Expr most = reduce(Op::max, passed.count(), [&](const Expr& k) { return passed(unflatten(k, classes)); });
  const Tensor order = sorted_positions(node, passing, bind_count(node, maximum(most, 0), scores.extent(2)), true);
  const Tensor candidates = node.map(DType::boolean, order.shape(), [&](const Index& i) {
    return less(i[2], passed({i[0], i[1]}));
  });
  return {order, survivors(node, candidates, sides_of(node, boxes, order, rule.centred), rule.most_overlap)};
}

}  // namespace stoker::ops
