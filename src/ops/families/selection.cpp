// Operators that keep some elements and drop the rest, so that data decides how many there are.
#include "ops/selection.h"

#include <cmath>

#include "ops/suppression.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

Results non_zero(Node& node) {
  const Tensor given = node.input(0);
  const Tensor x = given.rank() == 0 ? given.reshaped({1}) : given;
  const Selection found(node, x.count(),
                        [&](const Expr& k) { return cast(x(unflatten(k, x.shape())), DType::boolean); });
  return node.map(DType::i64, {given.rank(), found.count}, [&](const Index& i) {
    const Index coordinates = unflatten(found(i[1]), x.shape());
    Expr coordinate = coordinates[0];
    for (int axis = 1; axis < x.rank(); ++axis) coordinate = select(equal(i[0], axis), coordinates[axis], coordinate);
    return coordinate;
  });
}

/// The input and its axis. With no axis named, the input is flattened.
std::pair<Tensor, int> along_axis_or_flat(Node& node) {
  const Tensor x = node.input(0);
  return node.has("axis") ? std::pair(x, x.axis(node.integer("axis"))) : std::pair(x.reshaped({x.count()}), 0);
}

Tensor gathered(Node& node, const Tensor& x, int axis, const Expr& count, const Formula& position) {
  return node.map(x.dtype(), with(x.shape(), axis, count),
                  [&](const Index& i) { return x(with(i, axis, position(i[axis]))); });
}

Results compress(Node& node) {
  const auto [x, axis] = along_axis_or_flat(node);
  const Tensor condition = node.input(1);
  STOKER_CHECK(condition.rank() == 1 && condition.dtype() == DType::boolean,
               "the condition must be a BOOL vector, but is {}", condition.describe());
  const Selection kept(node, minimum(condition.extent(0), x.extent(axis)),
                       [&](const Expr& k) { return condition({k}); });
  return gathered(node, x, axis, kept.count, kept);
}

// As in Sort, NaNs are equal to each other, and greater than all else.
Expr same(const Expr& a, const Expr& b) {
  return is_real(a.type()) ? either(equal(a, b), both(apply(Op::is_nan, a), apply(Op::is_nan, b))) : equal(a, b);
}
Expr precedes(const Expr& a, const Expr& b) {
  return is_real(a.type()) ? either(less(a, b), both(negation(apply(Op::is_nan, a)), apply(Op::is_nan, b)))
                           : less(a, b);
}

/// A key for each slice along the axis, which orders them as words are ordered.
Tensor slice_keys(Node& node, const Tensor& x, int axis) {
  if (x.rank() == 1) return x;
  const Expr length = x.extent(axis);
  const Shape slice = join({part(x.shape(), 0, axis), part(x.shape(), axis + 1)});
  const Expr size = product(slice);
  const auto letter = [&](const Expr& word, const Expr& k) {
    const Index at = unflatten(k, slice);
    return x(join({part(at, 0, axis), {word}, part(at, axis)}));
  };
  const auto first_ahead = [&](const Expr& a, const Expr& b) {
    return reduce(Op::min, size, [&](const Expr& k) { return select(precedes(letter(a, k), letter(b, k)), k, size); });
  };
  return vector_of(node, DType::i64, length, [&](const Expr& word) {
    return sum(length,
               [&](const Expr& other) { return to_integer(less(first_ahead(other, word), first_ahead(word, other))); });
  });
}

Results unique(Node& node) {
  const auto [x, axis] = along_axis_or_flat(node);
  const Expr length = x.extent(axis);
  const Tensor keys = slice_keys(node, x.dtype() == DType::boolean ? x.cast_to(DType::i32) : x, axis);
  const Tensor order = sorted_positions(node, keys, length, false);
  const auto source = [&](const Expr& k) { return position_at(order, {k}, length); };
  // In that order, equal slices form runs, and each run starts with its first occurrence.
  const Selection starts(node, length, [&](const Expr& k) {
    return either(equal(k, 0), negation(same(keys({source(k)}), keys({source(maximum(k - 1, 0))}))));
  });
  const Expr count = starts.count;
  const Tensor firsts = vector_of(node, DType::i64, count, [&](const Expr& run) { return source(starts(run)); });

  // The run at each place of the result, and the place of each run.
  Tensor runs = vector_of(node, DType::i64, count, std::identity());
  Tensor places = runs;
  if (!node.flag("sorted", true)) {
    runs = sorted_positions(node, firsts, count, false);
    places = scattered(
        node, count, count, [&](const Expr& place) { return runs({place}); }, std::identity());
  }
  const auto run_at = [&](const Expr& place) { return position_at(runs, {place}, count); };
  const auto first_at = [&](const Expr& place) { return position_at(firsts, {run_at(place)}, length); };
  node.require(either(less(0, count), equal(length, 0)), "there are elements, but no distinct ones");
  const Tensor inverse = scattered(node, length, length, source,
                                   [&](const Expr& k) { return places({clamp(starts.ranks({k}) - 1, 0, count - 1)}); });
  const Tensor counts = vector_of(node, DType::i64, count, [&](const Expr& place) {
    const Expr run = run_at(place);
    return select(less(run + 1, count), starts(run + 1), length) - starts(run);
  });
  return {gathered(node, x, axis, count, first_at), vector_of(node, DType::i64, count, first_at), inverse, counts};
}

Results non_max_suppression(Node& node) {
  const auto setting = [&](int position, const Expr& fallback) {
    const std::optional<Tensor> given = node.optional_input(position);
    return given && !given->count().is(0) ? cast(given->item(), fallback.type()) : fallback;
  };
  const Tensor boxes = node.real_input(0), scores = node.real_input(1);
  STOKER_CHECK(scores.rank() == 3, "the scores must have 3 axes, but are {}", scores.describe());
  node.require_shape(boxes, {scores.extent(0), scores.extent(2), 4}, "the boxes");
  const Tensor corners =
      as_corners(node, boxes.reshaped({boxes.extent(0), 1, boxes.extent(1), 4}), node.flag("center_point_box"));
  const Tensor kept =
      suppress(node, corners, scores, {setting(4, ir::real(-INFINITY)), setting(3, ir::real(0)), setting(2, 0)});
  const Selection chosen(node, kept.count(),
                         [&](const Expr& k) { return less_equal(0, kept(unflatten(k, kept.shape()))); });
  return node.map(DType::i64, {chosen.count, 3}, [&](const Index& i) {
    const Index at = unflatten(chosen(i[0]), kept.shape());
    return select(equal(i[1], 0), at[0], select(equal(i[1], 1), at[1], kept(at)));
  });
}

}  // namespace

Family selection_operators() {
  return {
      {"Compress", compress}, {"NonMaxSuppression", non_max_suppression}, {"NonZero", non_zero}, {"Unique", unique}};
}

}  // namespace stoker::ops
