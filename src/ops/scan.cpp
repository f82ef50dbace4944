// A row is cut into blocks, and their totals are scanned in turn. An element then needs only its own block and one
// total. Being made of reduces, this runs on every device, fuses, and gives the same bits each time.
#include "ops/scan.h"

namespace stoker::ops {
namespace {

constexpr int64_t kBlock = 16;
/// A row this short is one block.
constexpr int64_t kShortRow = 128;
/// Leaves at most 2048 totals of a row of 2^31 elements.
constexpr int kMostLevels = 5;

Tensor scan_level(Node& node, const Tensor& x, int axis, Op combiner, int level) {
  const Expr length = x.extent(axis);
  const DType wide = ir::arithmetic_type(x.dtype());
  const Expr identity = identity_of(combiner, wide);
  // Combines up to `count` elements from `first` on, but none after `last`.
  const auto run = [&](const Index& i, const Expr& first, const Expr& count, const Expr& last) {
    return reduce(combiner, count, [&](const Expr& k) {
      return select(less_equal(first + k, last), x(with(i, axis, first + k)), identity);
    });
  };
  if (length.bounds().high <= kShortRow || level == kMostLevels)
    return node.map(x.dtype(), x.shape(), [&](const Index& i) { return run(i, 0, length, i[axis]); });

  const Tensor totals = node.map(wide, with(x.shape(), axis, ceil_div(length, kBlock)),
                                 [&](const Index& i) { return run(i, i[axis] * kBlock, kBlock, length - 1); });
  const Tensor before = scan_level(node, totals, axis, combiner, level + 1);
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Expr block = i[axis] / kBlock;
    const Expr earlier = select(less(0, block), before(with(i, axis, block - 1)), identity);
    return ir::apply(combiner, {earlier, run(i, block * kBlock, kBlock, i[axis])});
  });
}

}  // namespace

Tensor scan(Node& node, const Tensor& x, int axis, Op combiner) { return scan_level(node, x, axis, combiner, 0); }

}  // namespace stoker::ops
