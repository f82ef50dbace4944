// The rarer relatives of convolution and pooling.
#include "ops/compose.h"
#include "ops/interpolation.h"
#include "ops/windows.h"

namespace stoker::ops {
namespace {

using ir::Window;
using ir::WindowAxis;

Shape taps_of(const Window& window) {
  Shape taps;
  for (const WindowAxis& axis : window) taps.emplace_back(axis.size);
  return taps;
}

/// The positions that the window takes on an image.
Shape places_of(Node& node, const Window& window, const Shape& image) {
  Shape places;
  for (const WindowAxis& axis : window) {
    places.push_back(axis.output_extent(image[places.size()]));
    node.require(less(0, places.back()),
                 fmt::format("the window is larger than the padded image {}", to_string(image)));
  }
  return places;
}

/// Each pixel collects from the patches that cover it, so no two writes meet.
Results col2im(Node& node) {
  const Tensor columns = node.input(0);
  const Shape image = node.shape_list("image_shape", 1);
  const Node::Ints sizes = node.known_list("block_shape", 2).value_or(Node::Ints{});
  STOKER_CHECK(sizes.size() == image.size(), "'image_shape' and 'block_shape' differ in length");
  for (const int64_t size : sizes) STOKER_CHECK(size > 0 && size <= INT32_MAX, "'block_shape' holds {}", size);
  const Window window = window_of(node, sizes);
  const Shape taps = taps_of(window);
  const Shape places = places_of(node, window, image);
  const Expr channels = columns.extent(1) / product(taps);
  node.require_shape(columns, {columns.extent(0), channels * product(taps), product(places)}, "the input");
  return node.map(columns.dtype(), join({{columns.extent(0), channels}, image}), [&](const Index& i) {
    return sum(product(taps), [&](const Expr& position) {
      const Index tap = unflatten(position, taps);
      Index place;
      Expr covers = ir::truth(true);
      for (size_t k = 0; k < window.size(); ++k) {
        const Expr distance = i[2 + k] - window[k].source(0, tap[k]);
        place.push_back(distance / window[k].stride);
        covers = both(covers, both(equal(distance % window[k].stride, 0), in_range(place[k], places[k])));
      }
      return select(covers, columns({i[0], i[1] * product(taps) + position, flatten(place, places)}), 0);
    });
  });
}

Results max_unpool(Node& node) {
  const Tensor x = node.input(0);
  const Tensor positions = node.input(1);
  node.require_shape(positions, x.shape(), "the indices");
  Shape shape = x.shape();
  for (int k = 2; const WindowAxis& axis : stated_window(node, x, {})) {
    shape[k] = (x.extent(k) - 1) * axis.stride + reach(axis) - axis.before - axis.after;
    node.require(less(0, shape[k++]), "the padding leaves no output");
  }
  if (node.optional_input(2)) shape = node.shape_list("output_shape", 2);
  const Tensor zeros = node.map(x.dtype(), {product(shape)}, [&](const Index&) { return ir::constant(0, x.dtype()); });
  return call(node, "ScatterElements", {zeros, positions.reshaped({x.count()}), x.reshaped({x.count()})})
      .reshaped(shape);
}

/// The displaced patches are sampled into a matrix for each group, which tensor cores then multiply by the weights.
Results deform_conv(Node& node) {
  const Tensor x = node.real_input(0);
  const Tensor weights = node.input(1);
  const Tensor offsets = node.input(2);
  const std::optional<Tensor> bias = node.optional_input(3);
  const std::optional<Tensor> mask = node.optional_input(4);
  const DType dtype = common_type({x, weights, offsets, bias.value_or(x), mask.value_or(x)});
  const Window window = stated_window(node, x, weights);
  const Shape taps = taps_of(window);
  const Shape places = places_of(node, window, part(x.shape(), 2));
  const int64_t groups = group_count(node, weights);
  const int64_t offset_groups = node.integer("offset_group", 1);
  STOKER_CHECK(offset_groups > 0, "'offset_group' must be positive, but is {}", offset_groups);
  node.require(equal(x.extent(1) % offset_groups, 0), "'offset_group' does not divide the channels");
  node.require_equal(x.extent(1), weights.extent(1) * groups, "the channels of the input and of the weights");
  const Expr points = offset_groups * product(taps);
  node.require_shape(offsets, join({{x.extent(0), points * window.size()}, places}), "'offset'");
  if (mask) node.require_shape(*mask, join({{x.extent(0), points}, places}), "'mask'");
  if (bias) node.require_shape(*bias, {weights.extent(0)}, "the bias");

  const Shape pixels = join({{x.extent(0)}, places});
  const Shape patch = join({taps, {weights.extent(1)}});
  const Tensor patches = node.map(dtype, {groups, product(pixels), product(patch)}, [&](const Index& i) {
    const Index pixel = unflatten(i[1], pixels);
    const Index tap = unflatten(i[2], patch);
    const Expr channel = i[0] * weights.extent(1) + tap.back();
    const Expr point = channel / (x.extent(1) / offset_groups) * product(taps) + flatten(tap, taps);
    const auto of_pixel = [&](const Tensor& field, const Expr& plane) {
      return field(join({{pixel[0], plane}, part(pixel, 1)}));
    };
    std::vector<Taps> neighbours{{{pixel[0]}}, {{channel}}};
    for (size_t k = 0; k < window.size(); ++k) {
      const Expr offset = of_pixel(offsets, point * window.size() + k);
      neighbours.push_back(
          linear_taps_in_zeros(cast(window[k].source(pixel[1 + k], tap[k]), offset.type()) + offset, x.shape()[2 + k]));
    }
    return mask ? blend(neighbours, x) * of_pixel(*mask, point) : blend(neighbours, x);
  });

  const Expr filters = weights.extent(0) / groups;
  const Tensor matrices = node.map(dtype, {groups, product(patch), filters}, [&](const Index& i) {
    const Index tap = unflatten(i[1], patch);
    return weights(join({{i[0] * filters + i[2], tap.back()}, part(tap, 0, taps.size())}));
  });
  const Tensor y = node.matmul(patches, matrices);
  return node.map(dtype, join({{x.extent(0), weights.extent(0)}, places}), [&](const Index& i) {
    const Expr total = y({i[1] / filters, flatten(join({{i[0]}, part(i, 2)}), pixels), i[1] % filters});
    return bias ? total + (*bias)({i[1]}) : total;
  });
}

Results causal_conv_with_state(Node& node) {
  const Tensor x = node.real_input(0);
  const Tensor weights = node.input(1);
  const std::optional<Tensor> bias = node.optional_input(2);
  const std::optional<Tensor> past = node.optional_input(3);
  const DType dtype = common_type({x, weights, bias.value_or(x), past.value_or(x)});
  const int64_t dilation = node.integer("dilation", 1);
  STOKER_CHECK(x.rank() == 3 && dilation > 0, "expected 3 axes and a positive dilation, but found {} and {}",
               x.describe(), dilation);
  node.require_shape(weights, {x.extent(1), 1, maximum(weights.extent(-1), 1)}, "'weight'");
  const Expr history = (weights.extent(2) - 1) * dilation;
  if (past) node.require_shape(*past, with(x.shape(), 2, history), "'past_state'");
  if (bias) node.require_shape(*bias, {x.extent(1)}, "'bias'");
  const bool activates = node.choice("activation", {"none", "silu", "swish"}) != "none";

  const auto sample = [&](const Index& i, const Expr& time) {
    return select(less(time, history), past ? (*past)(with(i, 2, time)) : 0, x(with(i, 2, time - history)));
  };
  const Tensor y = node.map(dtype, x.shape(), [&](const Index& i) {
    Expr total = sum(weights.extent(2), [&](const Expr& tap) {
      return weights({i[1], 0, tap}) * sample(i, i[2] + tap * dilation);
    });
    if (bias) total = total + (*bias)({i[1]});
    return activates ? total * apply(Op::sigmoid, total) : total;
  });
  return {y,
          node.map(dtype, with(x.shape(), 2, history), [&](const Index& i) { return sample(i, x.extent(2) + i[2]); })};
}

}  // namespace

Family patch_operators() {
  return {
      {"CausalConvWithState", causal_conv_with_state},
      {"Col2Im", col2im},
      {"DeformConv", deform_conv},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace stoker::ops
