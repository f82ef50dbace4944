// What the layer API can say and ONNX cannot.
#include <cmath>

#include "ops/selection.h"
#include "ops/suppression.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

/// A slice that is given its size, and may reach outside its input.
Results strided_slice(Node& node) {
  const Tensor x = node.input(0);
  const Exprs starts = node.required_list("start", 1);
  const Shape sizes = node.shape_list("size", 2);
  const Exprs strides = node.required_list("stride", 3);
  const std::vector<int> axes = wrap_axes(node.known_list("axes", 4).value_or(axis_range(0, x.rank())), x.rank());
  STOKER_CHECK(starts.size() == axes.size() && sizes.size() == axes.size() && strides.size() == axes.size(),
               "expected a start, a size and a stride for each of {} axes, found {}, {} and {}", axes.size(),
               starts.size(), sizes.size(), strides.size());
  const std::string_view mode = node.choice("mode", {"strict", "wrap", "clamp", "fill", "reflect"});
  const std::optional<Tensor> given = node.optional_input(5);
  const Expr filler = given ? cast(given->item(), x.dtype()) : ir::constant(0, x.dtype());

  Shape shape = x.shape();
  for (size_t k = 0; k < axes.size(); ++k) {
    const Expr& length = x.extent(axes[k]);
    const Expr fits = mode == "strict"
                          ? both(in_range(starts[k], length), in_range(starts[k] + (sizes[k] - 1) * strides[k], length))
                          : less(0, length);
    if (mode != "fill")
      node.require(either(equal(sizes[k], 0), fits),
                   fmt::format("{} elements from {} in steps of {} do not lie in axis {} of {}", to_string(sizes[k]),
                               to_string(starts[k]), to_string(strides[k]), axes[k], x.describe()));
    shape[axes[k]] = sizes[k];
  }
  return node.map(x.dtype(), shape, [&](Index i) {
    Expr inside = ir::truth(true);
    for (size_t k = 0; k < axes.size(); ++k) {
      const Expr& length = x.extent(axes[k]);
      const Expr position = starts[k] + i[axes[k]] * strides[k];
      if (mode == "fill") inside = both(inside, in_range(position, length));
      i[axes[k]] = mode == "wrap"      ? position % length
                   : mode == "clamp"   ? clamp(position, 0, length - 1)
                   : mode == "reflect" ? reflect(position, length - 1)
                                       : position;
    }
    return select(inside, x(i), filler);
  });
}

Results linspace(Node& node) {
  const Shape shape = node.shape_list("shape", 0);
  const Tensor start = node.input(1);
  const Tensor steps = node.stretch(node.input(2), {std::ssize(shape)});
  return node.map(common_type({start, steps}), shape, [&](const Index& i) {
    Expr value = start.item();
    for (int axis = 0; axis < shape.size(); ++axis) value = value + cast(i[axis], value.type()) * steps({axis});
    return value;
  });
}

Results assertion(Node& node) {
  const Tensor condition = node.input(0);
  STOKER_CHECK(condition.dtype() == DType::boolean, "expected BOOL, but found {}", condition.describe());
  const std::string message = node.text("message");
  for (const Expr& element : elements_of(condition)) node.require(element, message);
  return {};
}

/// The scores [image, box, class] as FP32, with -inf for all but an image's best `count`.
Tensor best_scores(Node& node, const Tensor& given, int64_t count) {
  const Tensor scores = given.cast_to(DType::f32);
  const Expr length = scores.extent(1) * scores.extent(2);
  if (proved(less_equal(length, count))) return scores;
  const Tensor rows = scores.reshaped({scores.extent(0), length});
  const Tensor order = sorted_positions(node, rows, minimum(length, count), true);
  return node.map(DType::f32, scores.shape(), [&](const Index& i) {
    const Expr last = position_at(order, {i[0], order.extent(1) - 1}, length);
    const Expr least = rows({i[0], last});
    const Expr ties_early = both(equal(scores(i), least), less_equal(i[1] * scores.extent(2) + i[2], last));
    return select(either(less(least, scores(i)), ties_early), scores(i), ir::real(-INFINITY));
  });
}

/// As NonMaxSuppression, but each class may have its own boxes, and an image's survivors are in order of score.
Results ranked_suppression(Node& node) {
  const int64_t candidates = node.integer("candidates");
  STOKER_CHECK(candidates > 0, "the limit on boxes must be positive, but is {}", candidates);
  const Tensor scores = best_scores(node, node.real_input(1, 3), candidates);
  const Expr &images = scores.extent(0), &count = scores.extent(1);
  const Tensor given = node.real_input(0, 3);
  const Shape shape{images, count, given.rank() == 3 || given.extent(2).is(1) ? 1 : scores.extent(2), 4};
  const Tensor boxes = node.stretch(
      given.rank() == 3 ? given.reshaped({given.extent(0), given.extent(1), 1, given.extent(2)}) : given, shape);
  const auto threshold = [&](int position) {
    const std::optional<Tensor> input = node.optional_input(position);
    return input ? to_real(input->item()) : ir::real(0);
  };
  const Tensor kept = suppress(node, as_corners(node, boxes.swapped(1, 2), node.flag("centred")), scores.swapped(1, 2),
                               {threshold(4), threshold(3), minimum(to_integer(node.input(2).item()), candidates)});

  const Shape entries = part(kept.shape(), 1);
  const auto place_of = [&](const Expr& image, const Expr& entry) {
    return join({{image}, unflatten(entry, entries)});
  };
  const Expr none = ir::real(-INFINITY);
  const Tensor standing = node.map(DType::f32, {images, product(entries)}, [&](const Index& i) {
    const Index place = place_of(i[0], i[1]);
    return select(less_equal(0, kept(place)), scores({i[0], position_at(kept, place, count), place[1]}), none);
  });
  const Tensor order = sorted_positions(node, standing, minimum(standing.extent(1), candidates), true);
  const auto entry_at = [&](const Expr& k) {
    const Index at = unflatten(k, order.shape());
    return Index{at[0], position_at(order, at, standing.extent(1))};
  };
  const Selection chosen(node, order.count(), [&](const Expr& k) { return less(none, standing(entry_at(k))); });
  return node.map(DType::i64, {chosen.count, 3}, [&](const Index& i) {
    const Index at = entry_at(chosen(i[0]));
    const Index place = place_of(at[0], at[1]);
    return select(equal(i[1], 0), place[0], select(equal(i[1], 1), place[1], kept(place)));
  });
}

}  // namespace

Family layer_operators() {
  return {{"Assertion", assertion, "stoker"},
          {"Linspace", linspace, "stoker"},
          {"RankedSuppression", ranked_suppression, "stoker"},
          {"StridedSlice", strided_slice, "stoker"}};
}

}  // namespace stoker::ops
