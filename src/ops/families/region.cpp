// Operators with which detectors read the places that they have proposed.
#include "ops/interpolation.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

/// On each axis of a bin. It bounds the time that a wild region can take.
constexpr int64_t kMostSamples = 1024;

Tensor feature_maps(Node& node) {
  const Tensor x = node.real_input(0);
  STOKER_CHECK(x.rank() == 4, "expected a batch of images, but found {}", x.describe());
  node.require(less(0, x.extent(0) * x.extent(2) * x.extent(3)), "the input has no elements to sample");
  return x;
}

int64_t positive(int64_t value, std::string_view what) {
  STOKER_CHECK(value > 0, "{} must be positive, but is {}", what, value);
  return value;
}

/// A sample within a pixel of the image takes the value at the edge; one that lies further out is zero.
Taps aligned_taps(const Expr& coordinate, const Expr& extent) {
  const Expr size = cast(extent, coordinate.type());
  Taps taps = Filter().taps(clamp(coordinate, 0, size - 1), extent);
  for (Tap& tap : taps) {
    tap.position = clamp(tap.position, 0, extent - 1);
    tap.inside = both(less_equal(-1, coordinate), less_equal(coordinate, size));
  }
  return taps;
}

/// ONNX's "max" takes the greatest of the four weighted neighbours, not their sum.
Expr greatest_corner(const Taps& rows, const Taps& columns, const std::function<Expr(const Index&)>& element) {
  Expr most;
  for (const Tap& row : rows)
    for (const Tap& column : columns) {
      const Expr corner = blend({{row}, {column}}, element);
      most = most.empty() ? corner : maximum(most, corner);
    }
  return most;
}

Results roi_align(Node& node) {
  const Tensor x = feature_maps(node);
  const Tensor regions = node.input(1);
  const Tensor images = node.input(2);
  node.require_shape(regions, {images.count(), 4}, "'rois'");
  const Shape bins{positive(node.integer("output_height", 1), "'output_height'"),
                   positive(node.integer("output_width", 1), "'output_width'")};
  const bool half_pixel =
      node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel" &&
      node.opset() >= 16;
  const bool averages = node.choice("mode", {"avg", "max"}) == "avg";
  const double scale = node.real("spatial_scale", 1);
  const int64_t stated_samples = node.integer("sampling_ratio", 0);

  return node.map(common_type({x, regions}), join({{regions.extent(0), x.extent(1)}, bins}), [&](const Index& i) {
    Exprs starts;
    Exprs sizes;
    Shape samples;
    for (const int axis : {0, 1}) {
      const auto edge = [&](int which) { return regions({i[0], which - axis}) * scale - (half_pixel ? 0.5 : 0.0); };
      const Expr length = half_pixel ? edge(3) - edge(1) : maximum(edge(3) - edge(1), 1);
      sizes.push_back(length / bins[axis]);
      starts.push_back(edge(1) + cast(i[2 + axis], length.type()) * sizes[axis]);
      samples.push_back(stated_samples > 0 ? stated_samples
                                           : clamp(to_integer(apply(Op::ceil, sizes[axis])), 0, kMostSamples));
    }
    const Expr image = confine(images({i[0]}), x.extent(0));
    const auto pixel = [&](const Index& place) { return x(join({{image, i[1]}, place})); };
    const Expr total = reduce(averages ? Op::add : Op::max, product(samples), [&](const Expr& position) {
      const Index sample = unflatten(position, samples);
      std::vector<Taps> taps;
      for (const int axis : {0, 1}) {
        const DType type = sizes[axis].type();
        const Expr offset = (cast(sample[axis], type) + 0.5) * sizes[axis] / cast(samples[axis], type);
        taps.push_back(aligned_taps(starts[axis] + offset, x.extent(2 + axis)));
      }
      return averages ? blend(taps, pixel) : greatest_corner(taps[0], taps[1], pixel);
    });
    return select(equal(product(samples), 0), 0, averages ? average(total, product(samples)) : total);
  });
}

Results max_roi_pool(Node& node) {
  const Tensor x = feature_maps(node);
  const Tensor regions = node.input(1);
  node.require_shape(regions, {regions.extent(0), 5}, "'rois'");
  const Node::Ints stated = node.integers("pooled_shape");
  STOKER_CHECK(stated.size() == 2, "'pooled_shape' has {} values, but needs 2", stated.size());
  const Shape bins{positive(stated[0], "the pooled height"), positive(stated[1], "the pooled width")};
  const double scale = node.real("spatial_scale", 1);

  return node.map(common_type({x, regions}), join({{regions.extent(0), x.extent(1)}, bins}), [&](const Index& i) {
    Index first;
    Shape extents;
    for (const int axis : {0, 1}) {
      const auto edge = [&](int which) {  // halves round away from zero
        const Expr exact = regions({i[0], which - axis}) * scale;
        return select(less(exact, 0), apply(Op::ceil, exact - 0.5), apply(Op::floor, exact + 0.5));
      };
      const Expr size = maximum(edge(4) - edge(2) + 1, 1) / bins[axis];
      const auto border = [&](Op rounding, const Expr& bin) {
        return clamp(to_integer(edge(2) + apply(rounding, cast(bin, size.type()) * size)), 0, x.extent(2 + axis));
      };
      first.push_back(border(Op::floor, i[2 + axis]));
      extents.push_back(maximum(border(Op::ceil, i[2 + axis] + 1) - first[axis], 0));
    }
    const Expr image = confine(to_integer(regions({i[0], 0})), x.extent(0));
    const Expr most = reduce(Op::max, product(extents), [&](const Expr& position) {
      const Index step = unflatten(position, extents);
      return x({image, i[1], first[0] + step[0], first[1] + step[1]});
    });
    return select(equal(product(extents), 0), 0, most);
  });
}

/// Each query sums weighted samples of several feature maps, which lie one after the other in `values`.
Results multiscale_deformable_attention(Node& node) {
  node.disregard("plugin_version");
  node.disregard("plugin_namespace");
  const Tensor values = node.real_input(0);
  const Tensor sizes = node.input(1);
  const Tensor starts = node.input(2);
  const Tensor places = node.input(3);
  const Tensor weights = node.input(4);
  STOKER_CHECK(values.rank() == 4, "the values must be [batch, pixels, heads, channels], but are {}",
               values.describe());
  const Shape points{starts.count(), weights.extent(-1)};
  node.require_shape(sizes, {points[0], 2}, "the levels' shapes");
  node.require_shape(weights, join({{values.extent(0), weights.extent(1), values.extent(2)}, points}), "the weights");
  node.require_shape(places, join({weights.shape(), {2}}), "the sampling locations");
  node.require(less(0, values.extent(1)), "the values have no elements to sample");

  const DType dtype = common_type({values, places, weights});
  return node.map(dtype, with(values.shape(), 1, weights.extent(1)), [&](const Index& i) {
    return sum(product(points), [&](const Expr& position) {
      const Index point = join({part(i, 0, 3), unflatten(position, points)});
      const Expr& level = point[3];
      const Shape extents{clamp(to_integer(sizes({level, 0})), 1, values.extent(1)),
                          clamp(to_integer(sizes({level, 1})), 1, values.extent(1))};
      std::vector<Taps> neighbours;
      for (const int axis : {0, 1}) {
        const Expr fraction = places(join({point, {1 - axis}}));
        neighbours.push_back(
            linear_taps_in_zeros(fraction * cast(extents[axis], fraction.type()) - 0.5, extents[axis]));
      }
      return weights(point) * blend(neighbours, [&](const Index& place) {
               return values(
                   with(i, 1, clamp(to_integer(starts({level})) + flatten(place, extents), 0, values.extent(1) - 1)));
             });
    });
  });
}

}  // namespace

Family region_operators() {
  return {
      {"MaxRoiPool", max_roi_pool},
      {"MultiscaleDeformableAttnPlugin_TRT", multiscale_deformable_attention, kAnyDomain},
      {"RoiAlign", roi_align},
  };
}

}  // namespace stoker::ops
