// Operators that cut, join, repeat and pad.
#include <algorithm>

#include "ops/axes.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

/// Exporters write INT64_MAX for "to the end". No tensor is as long as this, and sums of it do not overflow.
constexpr int64_t kFar = int64_t{1} << 56;

Results concat(Node& node) { return node.concat(node.inputs(), node.input(0).axis(node.integer("axis"))); }

Results split(Node& node) {
  const Tensor x = node.input(0);
  const int axis = x.axis(node.integer("axis", 0));
  const int count = node.output_count();
  STOKER_CHECK(node.integer("num_outputs", count) == count, "'num_outputs' is not the number of its outputs, {}",
               count);
  Exprs lengths = node.list("split", 1).value_or(Exprs{});
  if (lengths.empty() && count > 0) {
    lengths.assign(count, ceil_div(x.extent(axis), count));
    lengths.back() = x.extent(axis) - lengths[0] * (count - 1);
  }
  STOKER_CHECK(lengths.size() == count, "'split' has {} lengths for {} outputs", lengths.size(), count);
  const std::vector<Tensor> parts = node.split(x, axis, lengths);
  return {parts.begin(), parts.end()};
}

Results slice(Node& node) {
  const Tensor x = node.input(0);
  const Exprs starts = node.required_list("starts", 1);
  const Exprs ends = node.required_list("ends", 2);
  const Axes axes(node, node.list("axes", 3).value_or(first_axes(starts.size())), x.rank());
  const Exprs steps = node.list("steps", 4).value_or(Exprs(starts.size(), 1));
  STOKER_CHECK(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
               "'starts', 'ends', 'axes' and 'steps' differ in length");

  Shape shape = x.shape();
  Exprs origin(x.rank(), 0);
  Exprs stride(x.rank(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.has(axis).is(0)) continue;
    const Expr step = clamp(axes.pick(axis, steps, 1), -kFar, kFar);
    node.require(negation(equal(step, 0)), "a step is zero");
    const Expr forwards = less(0, step);
    const Expr extent = shape[axis];
    const auto place = [&](const Expr& given, int64_t least) {
      const Expr position = clamp(given, -kFar, kFar);
      return clamp(select(less(position, 0), position + extent, position), least, select(forwards, extent, extent - 1));
    };
    const Expr start = place(axes.pick(axis, starts, 0), 0);
    const Expr end = axes.pick(axis, ends, kFar);
    const Expr distance = select(forwards, place(end, 0) - start, start - place(end, -1));
    shape[axis] = maximum(ceil_div(distance, maximum(maximum(step, -step), 1)), 0);
    origin[axis] = start;
    stride[axis] = step;
  }
  return node.map(x.dtype(), shape, [&](Index i) {
    for (int axis = 0; axis < x.rank(); ++axis) i[axis] = origin[axis] + i[axis] * stride[axis];
    return x(i);
  });
}

Results tile(Node& node) {
  const Tensor x = node.input(0);
  Shape shape = node.shape_list("repeats", 1);
  STOKER_CHECK(shape.size() == x.rank(), "{} repeats do not fit {}", shape.size(), x.describe());
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = shape[axis] * x.extent(axis);
  return node.map(x.dtype(), shape, [&](Index i) {
    for (int axis = 0; axis < x.rank(); ++axis) i[axis] = i[axis] % x.extent(axis);
    return x(i);
  });
}

/// Adds `before` and `after` elements on each axis. A negative number crops, and that comes first.
Tensor padded(Node& node, const Tensor& x, const Exprs& before, const Exprs& after, std::string_view mode,
              const Expr& filler) {
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = before[axis] + shape[axis] + after[axis];
    node.require(less_equal(0, shape[axis]), "more is cropped than there is");
  }
  return node.map(x.dtype(), shape, [&](Index i) {
    Expr inside = ir::truth(true);
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (before[axis].is(0) && after[axis].is(0)) continue;
      const Expr first = maximum(-before[axis], 0);
      const Expr kept = x.extent(axis) - first + minimum(after[axis], 0);
      const Expr position = i[axis] - maximum(before[axis], 0);
      if (mode == "constant")
        inside = both(inside, in_range(position, kept));
      else
        node.require(less(0, kept), "there are no elements to pad with");
      i[axis] = first + (mode == "edge"      ? clamp(position, 0, kept - 1)
                         : mode == "wrap"    ? position % kept
                         : mode == "reflect" ? reflect(position, kept - 1)
                                             : position);
    }
    return select(inside, x(i), filler);
  });
}

Results pad(Node& node) {
  const Tensor x = node.input(0);
  const Exprs pads = node.required_list("pads", 1);
  const Axes axes(node, node.list("axes", 3).value_or(first_axes(x.rank())), x.rank());
  STOKER_CHECK(pads.size() == 2 * axes.size(), "{} pads do not fit {} axes", pads.size(), axes.size());
  Exprs before;
  Exprs after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    before.push_back(axes.pick(axis, pads, 0));
    after.push_back(axes.pick(axis, std::span(pads).last(axes.size()), 0));
  }
  const std::optional<Tensor> value = node.optional_input(2);
  const Expr filler = value && !value->count().is(0) ? value->item() : ir::constant(node.real("value", 0), x.dtype());
  return padded(node, x, before, after, node.choice("mode", {"constant", "reflect", "edge", "wrap"}), filler);
}

Results center_crop_pad(Node& node) {
  const Tensor x = node.input(0);
  const Shape wanted = node.shape_list("shape", 1);
  const std::vector<int> axes = wrap_axes(node.integers("axes", axis_range(0, x.rank())), x.rank());
  STOKER_CHECK(wanted.size() == axes.size(), "{} extents do not fit {} axes", wanted.size(), axes.size());
  Exprs before(x.rank(), 0);
  Exprs after(x.rank(), 0);
  for (size_t k = 0; k < axes.size(); ++k) {
    const Expr growth = wanted[k] - x.extent(axes[k]);
    before[axes[k]] = ir::apply(Op::div, {growth, 2});
    after[axes[k]] = growth - before[axes[k]];
  }
  return padded(node, x, before, after, "constant", ir::constant(0, x.dtype()));
}

Results trilu(Node& node) {
  const Tensor x = node.input(0);
  const std::optional<Tensor> given = node.optional_input(1);
  const Expr diagonal = given ? given->item() : 0;
  const bool upper = node.flag("upper", true);
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Expr offset = i[x.axis(-1)] - i[x.axis(-2)];
    return select(upper ? less_equal(diagonal, offset) : less_equal(offset, diagonal), x(i),
                  ir::constant(0, x.dtype()));
  });
}

Results reverse_sequence(Node& node) {
  const Tensor x = node.input(0);
  const Tensor lengths = node.input(1);
  const int batch = x.axis(node.integer("batch_axis", 1));
  const int time = x.axis(node.integer("time_axis", 0));
  node.require_shape(lengths, {x.extent(batch)}, "'sequence_lens'");
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Expr length = clamp(lengths({i[batch]}), 0, x.extent(time));
    return x(with(i, time, select(less(i[time], length), length - 1 - i[time], i[time])));
  });
}

}  // namespace

Family movement_operators() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", concat},
      {"Pad", pad},
      {"ReverseSequence", reverse_sequence},
      {"Slice", slice},
      {"Split", split},
      {"Tile", tile},
      {"Trilu", trilu},
  };
}

}  // namespace stoker::ops
