// Operators that sample a tensor on another grid.
#include <algorithm>
#include <cmath>

#include "ops/interpolation.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

/// Integers are blended as reals.
Expr blendable(const Expr& x) { return is_real(x.type()) ? x : to_real(x); }

Expr rounded_to(DType dtype, const Expr& x) {
  return is_real(dtype) || !is_real(x.type()) ? x : cast(saturate(apply(Op::round, x), dtype), dtype);
}

/// How Resize treats one axis.
struct Stretch {
  Expr input;
  Expr output = input;
  Expr scale = ir::real(1);
  Expr crop_start = ir::real(0);
  Expr crop_end = ir::real(1);

  bool changes() const {
    return output != input || scale.real() != 1 || crop_start.real() != 0 || crop_end.real() != 1;
  }
  /// The scale, if it is a whole number.
  std::optional<int64_t> factor() const {
    const std::optional<double> value = scale.real();
    return value && *value >= 1 && *value <= INT32_MAX && *value == std::floor(*value) ? std::optional<int64_t>(*value)
                                                                                       : std::nullopt;
  }
};

Exprs optional_elements(Node& node, int position) {
  const std::optional<Tensor> tensor = node.optional_input(position);
  return tensor ? elements_of(*tensor) : Exprs{};
}

void stretch_by(Node& node, Stretch& axis, const Expr& scale) {
  node.require(less(0, scale), "the scales must be positive");
  axis.scale = to_real(scale);
  axis.output = axis.factor() ? axis.input * *axis.factor() : maximum(to_integer(to_real(axis.input) * axis.scale), 0);
}

void stretch_to(Node& node, Stretch& axis, const Expr& size) {
  node.require(both(less_equal(0, size), either(less(0, axis.input), equal(size, 0))),
               "the sizes do not fit the input");
  axis.output = size;
  const Expr ratio = size / axis.input;
  axis.scale = size == axis.input           ? ir::real(1)
               : ratio * axis.input == size ? to_real(ratio)
                                            : to_real(size) / to_real(axis.input);
}

class Resizer {
 public:
  /// `legacy` is Upsample, and Resize before opset 11.
  Resizer(Node& node, bool legacy)
      : node_(node),
        mode_(node.choice("mode", {"nearest", "linear", "cubic"})),
        transform_(legacy ? "asymmetric"
                          : node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(legacy ? "legacy"
                         : node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        filter_{mode_ == "cubic", node.real("cubic_coeff_a", -0.75F)},
        exclude_outside_(node.flag("exclude_outside")),
        antialias_(node.flag("antialias") && mode_ != "nearest"),
        filler_(node.real("extrapolation_value", 0)) {}

  bool crops() const { return transform_ == "tf_crop_and_resize"; }

  Tensor resize(const Tensor& x, const std::vector<Stretch>& axes) const {
    Shape shape;
    for (const Stretch& axis : axes) shape.push_back(axis.output);
    Tensor filtered = x;
    for (int k = 0; antialias_ && k < x.rank(); ++k)
      if (axes[k].changes()) filtered = filter_widely(filtered, k, axes[k]);

    return node_.map(x.dtype(), shape, [&](const Index& i) {
      std::vector<Taps> neighbours;
      Expr inside = ir::truth(true);
      for (int k = 0; k < x.rank(); ++k) {
        neighbours.push_back(axes[k].changes() && !antialias_ ? taps(axes[k], i[k]) : Taps{{i[k]}});
        if (crops() && axes[k].changes()) {
          const Expr source = coordinate(axes[k], i[k]);
          inside = both(inside, both(less_equal(0, source), less_equal(source, to_real(axes[k].input - 1))));
        }
      }
      const Expr value =
          blend(neighbours, [&](const Index& j) { return mode_ == "nearest" ? filtered(j) : blendable(filtered(j)); });
      return select(inside, rounded_to(x.dtype(), value), ir::constant(filler_, x.dtype()));
    });
  }

 private:
  /// Where in the input an output position lies.
  Expr coordinate(const Stretch& axis, const Expr& position) const {
    const Expr p = to_real(position);
    const Expr last = to_real(axis.input - 1);
    const Expr steps = to_real(maximum(axis.output - 1, 1));
    const Expr several = less(1, axis.output);
    const Expr centred = (p + 0.5) / axis.scale - 0.5;
    if (transform_ == "half_pixel") return centred;
    if (transform_ == "pytorch_half_pixel") return select(several, centred, 0);
    if (transform_ == "half_pixel_symmetric")
      return centred + (to_real(axis.input) - to_real(axis.output) / axis.scale) * 0.5;
    if (transform_ == "align_corners") return p * last / steps;
    if (transform_ == "asymmetric") return p / axis.scale;
    if (transform_ == "tf_half_pixel_for_nn") return (p + 0.5) / axis.scale;
    return select(several, axis.crop_start * last + p * (axis.crop_end - axis.crop_start) * last / steps,
                  (axis.crop_start + axis.crop_end) * last * 0.5);
  }

  Expr nearest(const Stretch& axis, const Expr& position) const {
    const bool repeats = transform_ == "asymmetric"
                             ? rounding_ == "floor" || rounding_ == "legacy"
                             : transform_.ends_with("half_pixel") && rounding_.starts_with("round");
    if (repeats && axis.factor()) return position / *axis.factor();
    const Expr source = coordinate(axis, position);
    const Expr whole = rounding_ == "round_prefer_floor"  ? apply(Op::ceil, source - 0.5)
                       : rounding_ == "round_prefer_ceil" ? apply(Op::floor, source + 0.5)
                       : rounding_ == "legacy"
                           ? select(less(axis.scale, 1), apply(Op::ceil, source), apply(Op::floor, source))
                           : apply(rounding_ == "floor" ? Op::floor : Op::ceil, source);
    return clamp(to_integer(whole), 0, axis.input - 1);
  }

  /// A neighbour beyond the edge is the edge's element, or else counts for nothing.
  Tap confined(const Stretch& axis, const Tap& tap) const {
    return {clamp(tap.position, 0, axis.input - 1),
            exclude_outside_ ? select(in_range(tap.position, axis.input), tap.weight, 0) : tap.weight};
  }

  Taps taps(const Stretch& axis, const Expr& position) const {
    if (mode_ == "nearest") return {{nearest(axis, position)}};
    Taps taps = filter_.taps(coordinate(axis, position), axis.input);
    Expr total = ir::real(0);
    for (Tap& tap : taps) {
      tap = confined(axis, tap);
      total = total + tap.weight;
    }
    if (exclude_outside_)
      for (Tap& tap : taps) tap.weight = tap.weight / total;
    return taps;
  }

  /// Resizes one axis with the filter widened by as much as the axis shrinks.
  Tensor filter_widely(const Tensor& x, int k, const Stretch& axis) const {
    const Expr shrink = minimum(axis.scale, 1);
    const Expr radius = clamp(to_integer(apply(Op::ceil, filter_.radius() / shrink)), 1, INT32_MAX);
    const DType dtype = x.dtype() == DType::f64 ? DType::f64 : DType::f32;
    return node_.map(dtype, with(x.shape(), k, axis.output), [&](const Index& i) {
      const Expr centre = coordinate(axis, i[k]);
      const auto tap = [&](const Expr& offset) {
        const Expr position = to_integer(apply(Op::floor, centre)) + offset + 1 - radius;
        return confined(axis, {position, cast(filter_.weight((to_real(position) - centre) * shrink), dtype)});
      };
      return sum(2 * radius, [&](const Expr& t) { return blendable(x(with(i, k, tap(t).position))) * tap(t).weight; }) /
             sum(2 * radius, [&](const Expr& t) { return tap(t).weight; });
    });
  }

  Node& node_;
  std::string_view mode_;
  std::string_view transform_;
  std::string_view rounding_;
  Filter filter_;
  bool exclude_outside_;
  bool antialias_;
  double filler_;
};

std::vector<Stretch> unchanged_axes(const Tensor& x) {
  std::vector<Stretch> axes;
  for (const Expr& extent : x.shape()) axes.push_back({extent});
  return axes;
}

Results upsample(Node& node) {
  const Tensor x = node.input(0);
  Exprs scales = optional_elements(node, 1);
  if (node.has("scales"))
    for (const float scale : node.reals("scales")) scales.push_back(ir::real(scale));
  STOKER_CHECK(scales.size() == x.rank(), "{} scales do not fit {}", scales.size(), x.describe());
  std::vector<Stretch> axes = unchanged_axes(x);
  for (int k = 0; k < x.rank(); ++k) stretch_by(node, axes[k], scales[k]);
  return Resizer(node, true).resize(x, axes);
}

/// Gives the `chosen` axes one scale: the least or the greatest of theirs.
void keep_aspect_ratio(std::vector<Stretch>& axes, const std::vector<int>& chosen, Op pick) {
  Expr scale = axes[chosen[0]].scale;
  for (const int k : chosen) scale = ir::apply(pick, {scale, axes[k].scale});
  for (const int k : chosen) {
    axes[k].scale = scale;
    axes[k].output = maximum(to_integer(to_real(axes[k].input) * scale + 0.5), 0);
  }
}

Results resize(Node& node) {
  if (node.opset() < 11) return upsample(node);
  const Tensor x = node.input(0);
  const Resizer resizer(node, false);
  const std::vector<int> chosen = wrap_axes(node.integers("axes", axis_range(0, x.rank())), x.rank());
  const Exprs scales = optional_elements(node, 2);
  const Exprs sizes = node.list("sizes", 3).value_or(Exprs{});
  STOKER_CHECK(scales.empty() != sizes.empty() && scales.size() + sizes.size() == chosen.size(),
               "it needs either {0} scales or {0} sizes, but has {1} and {2}", chosen.size(), scales.size(),
               sizes.size());
  node.optional_input(1);
  const Exprs region = resizer.crops() ? optional_elements(node, 1) : Exprs{};
  STOKER_CHECK(!resizer.crops() || region.size() == 2 * chosen.size(), "'roi' needs {} values", 2 * chosen.size());

  std::vector<Stretch> axes = unchanged_axes(x);
  for (size_t k = 0; k < chosen.size(); ++k) {
    Stretch& axis = axes[chosen[k]];
    sizes.empty() ? stretch_by(node, axis, scales[k]) : stretch_to(node, axis, sizes[k]);
    if (region.empty()) continue;
    axis.crop_start = to_real(region[k]);
    axis.crop_end = to_real(region[chosen.size() + k]);
  }
  const std::string_view policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" && !sizes.empty())
    keep_aspect_ratio(axes, chosen, policy == "not_larger" ? Op::min : Op::max);
  return resizer.resize(x, axes);
}

class GridSampler {
 public:
  explicit GridSampler(Node& node)
      : mode_(node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"})),
        padding_(node.choice("padding_mode", {"zeros", "border", "reflection"})),
        align_corners_(node.flag("align_corners")) {}

  /// The neighbours of a coordinate that runs from -1 to 1 across `extent`.
  Taps taps(const Expr& normalized, const Expr& extent) const {
    const Filter filter{.cubic = mode_.ends_with("cubic")};
    const Expr size = cast(extent, normalized.type());
    Expr coordinate = align_corners_ ? (normalized + 1) * 0.5 * (size - 1) : ((normalized + 1) * size - 1) * 0.5;
    // Far outside, only the padding matters. This also keeps an infinity from making the weights NaN.
    coordinate = padding_ == "reflection" ? within_one_period(coordinate, size)
                                          : clamp(coordinate, -filter.radius() - 1, size + filter.radius());
    Taps taps = mode_ == "nearest" ? Taps{{to_integer(apply(Op::round, coordinate))}} : filter.taps(coordinate, extent);
    for (Tap& tap : taps) {
      if (padding_ == "zeros") tap.inside = in_range(tap.position, extent);
      if (padding_ == "reflection")
        tap.position =
            align_corners_ ? reflect(tap.position, extent - 1) : reflect(2 * tap.position + 1, 2 * extent) / 2;
      tap.position = clamp(tap.position, 0, extent - 1);
    }
    return taps;
  }

 private:
  Expr within_one_period(const Expr& coordinate, const Expr& size) const {
    const double margin = align_corners_ ? 0 : 0.5;
    const Expr span = align_corners_ ? size - 1 : size;
    const Expr phase = ir::apply(Op::rem, {apply(Op::abs, coordinate + margin), maximum(2 * span, 1)});
    return maximum(minimum(phase, 2 * span - phase), 0) - margin;
  }

  std::string_view mode_;
  std::string_view padding_;
  bool align_corners_;
};

Results grid_sample(Node& node) {
  const Tensor x = node.input(0);
  const Tensor grid = node.real_input(1, 3);
  const int rank = grid.rank() - 2;
  STOKER_CHECK(x.rank() == grid.rank(), "the input {} and the grid {} differ in rank", x.describe(), grid.describe());
  const Shape extents = part(grid.shape(), 1, 1 + rank);
  node.require_shape(grid, join({{x.extent(0)}, extents, {rank}}), "the grid");
  node.require(less(0, product(part(x.shape(), 2))), "the input has no elements to sample");
  const GridSampler sampler(node);
  return node.map(x.dtype(), join({part(x.shape(), 0, 2), extents}), [&](const Index& i) {
    std::vector<Taps> neighbours{{{i[0]}}, {{i[1]}}};
    for (int k = 0; k < rank; ++k)  // a grid's coordinates name the innermost axis first
      neighbours.push_back(sampler.taps(grid(join({{i[0]}, part(i, 2), {rank - 1 - k}})), x.extent(2 + k)));
    const bool copies = neighbours.back().size() == 1;
    return rounded_to(x.dtype(), blend(neighbours, [&](const Index& j) { return copies ? x(j) : blendable(x(j)); }));
  });
}

Results affine_grid(Node& node) {
  const Tensor theta = node.real_input(0);
  const Shape extents = part(node.shape_list("size", 1), 2);
  const int rank = static_cast<int>(extents.size());
  const bool align_corners = node.flag("align_corners");
  node.require_shape(theta, {theta.extent(0), rank, rank + 1}, "'theta'");
  return node.map(theta.dtype(), join({{theta.extent(0)}, extents, {rank}}), [&](const Index& i) {
    Expr total = theta({i[0], i.back(), rank});
    for (int k = 0; k < rank; ++k) {
      const Expr from_centre = cast(2 * i[1 + k] + 1 - extents[k], total.type());
      const Expr span = cast(align_corners ? extents[k] - 1 : extents[k], total.type());
      total = total + theta({i[0], i.back(), rank - 1 - k}) * select(equal(span, 0), -1, from_centre / span);
    }
    return total;
  });
}

}  // namespace

Family resampling_operators() {
  return {{"AffineGrid", affine_grid}, {"GridSample", grid_sample}, {"Resize", resize}, {"Upsample", upsample}};
}

}  // namespace stoker::ops
