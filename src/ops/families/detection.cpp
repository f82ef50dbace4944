// The last step of a detector, as exporters write it for TensorRT.
#include <cmath>

#include "ops/compose.h"
#include "ops/selection.h"
#include "ops/suppression.h"

namespace stoker::ops {
namespace {

/// The corners of each box in each class, as [image, box, class, 4], with any anchors applied.
Tensor corners_of(Node& node, const Shape& scores) {
  const Tensor given = node.real_input(0, 3);
  const Shape shape = join({scores, {4}});
  const auto in_each_class = [&](const Tensor& x) {
    return node.stretch(x.rank() == 3 ? x.reshaped({x.extent(0), x.extent(1), 1, x.extent(2)}) : x, shape);
  };
  const Tensor boxes = in_each_class(given);
  const std::optional<Tensor> anchors = node.optional_input(2);
  const bool centred = node.flag("box_coding");
  return node.map(common_type({given, anchors.value_or(given)}), shape, [&](const Index& i) {
    const auto pair = [&](const Tensor& x) {
      const Expr a = x(with(i, 3, i[3] % 2));
      const Expr b = x(with(i, 3, i[3] % 2 + 2));
      return centred || !anchors ? std::pair(a, b) : std::pair(minimum(a, b), maximum(a, b));
    };
    auto [first, second] = pair(boxes);
    if (anchors) {
      const auto [place, size] = pair(in_each_class(*anchors));
      first = centred ? first * size + place : first + place;
      second = centred ? apply(Op::exp, second) * size : second + size;
    }
    return centred ? select(less(i[3], 2), first - second * 0.5, first + second * 0.5)
                   : select(less(i[3], 2), first, second);
  });
}

/// The outputs have a fixed length, best score first, with zeros after the last detection.
Results efficient_nms(Node& node) {
  node.disregard("plugin_version");
  node.disregard("plugin_namespace");
  const Tensor given = node.real_input(1, 3);
  const Shape shape = part(given.shape(), 0, 3);
  node.require_equal(given.count(), product(shape), "the scores and the pairs of box and class");
  const Tensor corners = corners_of(node, shape);
  const int64_t most = node.integer("max_output_boxes");
  STOKER_CHECK(most > 0, "'max_output_boxes' must be positive, but is {}", most);
  const Expr none = ir::real(-INFINITY);
  const Tensor scores = node.map(DType::f32, shape, [&](const Index& i) {
    const Expr raw = to_real(given.reshaped(shape)(i));
    const Expr score = node.flag("score_activation") ? apply(Op::sigmoid, raw) : raw;
    const Expr passes = less_equal(ir::real(node.real("score_threshold")), score);
    return select(both(passes, negation(equal(i[2], node.integer("background_class", -1)))), score, none);
  });

  // Rivals lie in one row: all of an image's candidates, or those of one class.
  const bool across_classes = node.flag("class_agnostic");
  const Expr rows = across_classes ? 1 : shape[2];
  const Expr rivals = across_classes ? shape[1] * shape[2] : shape[1];
  const Suppression result =
      suppress(node, corners.swapped(1, 2).reshaped({shape[0] * rows, rivals, 4}),
               scores.swapped(1, 2).reshaped({shape[0] * rows, 1, rivals}),
               {none, ir::real(std::nextafter(static_cast<float>(node.real("iou_threshold")), -INFINITY))});

  // An image's survivors compete for its outputs. Padding makes sure that there are enough to sort.
  const Shape entries{rows, result.kept.extent(2)};
  const auto place_of = [&](const Expr& image, const Expr& entry) {
    const Index at = unflatten(entry, entries);
    return Index{image * rows + at[0], 0, at[1]};
  };
  const auto source_of = [&](const Expr& image, const Expr& entry) {
    const Expr position =
        unflatten(entry, entries)[0] * rivals + position_at(result.boxes, place_of(image, entry), rivals);
    return Index{image, position % shape[1], position / shape[1]};
  };
  const Tensor standing = node.map(DType::f32, {shape[0], product(entries) + most}, [&](const Index& i) {
    return select(less(i[1], product(entries)),
                  select(result.kept(place_of(i[0], i[1])), scores(source_of(i[0], i[1])), none), none);
  });
  const Tensor order = sorted_positions(node, standing, most, true);
  const auto entry = [&](const Index& i) { return position_at(order, part(i, 0, 2), standing.extent(1)); };
  const auto found = [&](const Index& i) { return less(none, standing({i[0], entry(i)})); };
  const auto output = [&](DType dtype, const Shape& inner, const ir::Graph::Body& element) {
    return node.map(dtype, join({{shape[0], most}, inner}), [&](const Index& i) {
      return select(found(i), cast(element(join({source_of(i[0], entry(i)), part(i, 2)})), dtype), 0);
    });
  };
  const Tensor counts = node.map(DType::i32, {shape[0], 1}, [&](const Index& i) {
    return sum(most, [&](const Expr& k) { return to_integer(found({i[0], k})); });
  });
  return {counts, output(corners.dtype(), {4}, corners), output(given.dtype(), {}, scores),
          output(DType::i32, {}, [](const Index& i) { return i[2]; })};
}

}  // namespace

Family detection_operators() { return {{"EfficientNMS_TRT", efficient_nms, kAnyDomain}}; }

}  // namespace stoker::ops
