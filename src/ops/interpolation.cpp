#include "ops/interpolation.h"

namespace stoker::ops {
namespace {

// The two pieces of Keys's cubic: for distances up to 1, and from 1 to 2.
Expr inner_cubic(const Expr& d, double a) { return (d * (a + 2) - (a + 3)) * d * d + 1; }
Expr outer_cubic(const Expr& d, double a) { return (((d - 5) * d + 8) * d - 4) * a; }

}  // namespace

Expr Filter::weight(const Expr& distance) const {
  const Expr d = apply(Op::abs, distance);
  if (!cubic) return maximum(1 - d, 0);
  return select(less(d, 1), inner_cubic(d, sharpness), select(less(d, 2), outer_cubic(d, sharpness), 0));
}

Taps Filter::taps(const Expr& coordinate, const Expr& extent) const {
  const Expr whole = apply(Op::floor, coordinate);
  const Expr t = coordinate - whole;
  const Expr left = clamp(to_integer(whole), -radius() - 1, extent + radius() - 1);
  if (!cubic) return {{left, 1 - t}, {left + 1, t}};
  return {{left - 1, outer_cubic(1 + t, sharpness)},
          {left, inner_cubic(t, sharpness)},
          {left + 1, inner_cubic(1 - t, sharpness)},
          {left + 2, outer_cubic(2 - t, sharpness)}};
}

Taps linear_taps_in_zeros(const Expr& coordinate, const Expr& extent) {
  // The clamp keeps an infinity from making the weights NaN.
  Taps taps = Filter().taps(clamp(coordinate, -2, cast(extent, coordinate.type()) + 1), extent);
  for (Tap& tap : taps) {
    tap.inside = in_range(tap.position, extent);
    tap.position = clamp(tap.position, 0, extent - 1);
  }
  return taps;
}

Expr blend(const std::vector<Taps>& axes, const std::function<Expr(const Index&)>& element) {
  struct Corner {
    Index index;
    Expr weight;
    Expr inside = ir::truth(true);
  };
  const auto times = [](const Expr& a, const Expr& b) { return a.empty() ? b : b.empty() ? a : a * cast(b, a.type()); };
  std::vector<Corner> corners(1);
  for (const Taps& taps : axes) {
    std::vector<Corner> extended;
    for (const Corner& corner : corners)
      for (const Tap& tap : taps)
        extended.push_back(
            {join({corner.index, {tap.position}}), times(corner.weight, tap.weight), both(corner.inside, tap.inside)});
    corners = std::move(extended);
  }
  Expr total;
  for (const Corner& corner : corners) {
    const Expr value = element(corner.index);
    const Expr term = times(select(corner.inside, value, like(value, 0)), corner.weight);
    total = total.empty() ? term : total + term;
  }
  return total;
}

}  // namespace stoker::ops
