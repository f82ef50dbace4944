// The last step of a detector, as exporters write it for TensorRT.
#include <cmath>

#include "ops/compose.h"
#include "ops/selection.h"
#include "ops/suppression.h"

namespace stoker::ops {
namespace {

/// The corners of each box, as [image, class, box, 4], with any anchors applied. One class may stand for all.
Tensor corners_of(Node& node, const Shape& scores) {
  const Tensor given = node.real_input(0, 3);
  const Shape shape{scores[0], scores[1], given.rank() == 3 || given.extent(2).is(1) ? 1 : scores[2], 4};
  const auto in_each_class = [&](const Tensor& x) {
    return node.stretch(x.rank() == 3 ? x.reshaped({x.extent(0), x.extent(1), 1, x.extent(2)}) : x, shape);
  };
  const Tensor boxes = in_each_class(given);
  const std::optional<Tensor> anchors = node.optional_input(2);
  const bool centred = node.flag("box_coding");
  const Tensor corners = node.map(common_type({given, anchors.value_or(given)}), shape, [&](const Index& i) {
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
    return centred ? corner_of_centred(first, second, i[3]) : select(less(i[3], 2), first, second);
  });
  return corners.swapped(1, 2);
}

/// The greatest FP32 below an attribute, which turns the plugin's "at least" into "more than".
Expr just_below(Node& node, const std::string& name) {
  return ir::real(std::nextafter(static_cast<float>(node.real(name)), -INFINITY));
}

/// The outputs have a fixed length, best score first, with zeros after the last detection.
Results efficient_nms(Node& node) {
  node.disregard("plugin_version");
  node.disregard("plugin_namespace");
  const Tensor given = node.real_input(1, 3);
  const Shape shape = part(given.shape(), 0, 3);
  node.require_equal(given.count(), product(shape), "the scores and the pairs of box and class");
  node.require(less(0, shape[1] * shape[2]), "there are no boxes or no classes");
  const Tensor corners = corners_of(node, shape);
  const int64_t most = node.integer("max_output_boxes");
  STOKER_CHECK(most > 0, "'max_output_boxes' must be positive, but is {}", most);
  const Expr none = ir::real(-INFINITY);
  const Tensor scores = node.map(DType::f32, {shape[0], shape[2], shape[1]}, [&](const Index& i) {
    const Expr raw = to_real(given.reshaped(shape)({i[0], i[2], i[1]}));
    const Expr score = node.flag("score_activation") ? apply(Op::sigmoid, raw) : raw;
    return select(equal(i[1], node.integer("background_class", -1)), none, score);
  });

  // Rivals lie in one row: those of one class, or all of an image's.
  const bool across_classes = node.flag("class_agnostic");
  const auto in_rows = [&](const Tensor& x) {
    return across_classes ? x.reshaped(with(with(x.shape(), 1, 1), 2, x.extent(1) * x.extent(2))) : x;
  };
  const Tensor rivals = in_rows(scores);
  const Tensor kept = suppress(node, in_rows(corners), rivals,
                               {just_below(node, "score_threshold"), just_below(node, "iou_threshold"), most});

  // An image's survivors compete for its outputs. Padding makes sure that there are enough to sort.
  const Shape entries = part(kept.shape(), 1);
  const auto source_of = [&](const Expr& image, const Expr& entry) {
    const Index at = unflatten(entry, entries);
    const Expr position = position_at(kept, {image, at[0], at[1]}, rivals.extent(2));
    return across_classes ? Index{image, position / shape[1], position % shape[1]} : Index{image, at[0], position};
  };
  const Tensor standing = node.map(DType::f32, {shape[0], maximum(product(entries), most)}, [&](const Index& i) {
    const Expr survives = less_equal(0, kept(join({{i[0]}, unflatten(i[1], entries)})));
    return select(less(i[1], product(entries)), select(survives, scores(source_of(i[0], i[1])), none), none);
  });
  const Tensor order = sorted_positions(node, standing, most, true);
  const auto entry = [&](const Index& i) { return position_at(order, part(i, 0, 2), standing.extent(1)); };
  const auto found = [&](const Index& i) { return less(none, standing({i[0], entry(i)})); };
  const auto output = [&](DType dtype, const Shape& inner, const ir::Graph::Body& element) {
    return node.map(dtype, join({{shape[0], most}, inner}), [&](const Index& i) {
      const Index source = source_of(i[0], minimum(entry(i), product(entries) - 1));
      return select(found(i), cast(element(join({source, part(i, 2)})), dtype), 0);
    });
  };
  const Tensor counts = node.map(DType::i32, {shape[0], 1}, [&](const Index& i) {
    return sum(most, [&](const Expr& k) { return to_integer(found({i[0], k})); });
  });
  return {counts, output(corners.dtype(), {4}, corners), output(given.dtype(), {}, scores),
          output(DType::i32, {}, [](const Index& i) { return i[1]; })};
}

}  // namespace

Family detection_operators() { return {{"EfficientNMS_TRT", efficient_nms, kAnyDomain}}; }

}  // namespace stoker::ops
