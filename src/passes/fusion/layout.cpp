#include "passes/fusion/layout.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

namespace stoker::passes {
namespace {

using ir::Expr;

constexpr size_t kMostDigits = 32;

// An axis with no key stays behind the one before it.
AxisOrder sorted_by(const std::vector<std::optional<double>>& keys) {
  std::vector<double> filled;
  for (const auto& key : keys) filled.push_back(key.value_or(filled.empty() ? -INFINITY : filled.back()));
  AxisOrder order = row_major(keys.size());
  std::ranges::stable_sort(order, {}, [&](int axis) { return filled[axis]; });
  return order;
}

double magnitude(const Expr& stride) { return std::abs(static_cast<double>(stride.bounds().high)); }

/// The extents of the digits that `offset` splits the index into, most significant first.
ir::Shape radices_of(const Expr& index, const Expr& offset) {
  if (index.is(0)) return {};
  std::set<int64_t, std::greater<>> cuts{1};
  visit(offset, [&](const Expr& part) {
    if (part.op() != ir::Op::floor_div && part.op() != ir::Op::mod) return;
    const Expr& dividend = part.arg(0);
    const bool is_upper = dividend.op() == ir::Op::floor_div && dividend.arg(0) == index;
    if (dividend == index || is_upper)
      cuts.insert((part.arg(1) * (is_upper ? dividend.arg(1) : 1)).integer().value_or(1));
  });
  ir::Shape radices;
  Expr rest = index.extent();
  for (const int64_t cut : cuts) {
    if (cut < 1 || !divisible(rest, cut)) continue;
    radices.push_back(rest / cut);
    rest = cut;
  }
  return radices;
}

std::optional<ir::Index> invert_affine(const Expr& offset, const ir::Shape& shape, const Expr& position) {
  const auto view = as_view(offset, shape);
  if (!view || !view->offset.is(0)) return std::nullopt;
  AxisOrder pending = row_major(shape.size());
  std::erase_if(pending, [&](int axis) { return shape[axis].is(1); });
  ir::Index index(shape.size(), 0);
  Expr rest = position;
  for (Expr stride = 1; !pending.empty();) {
    const auto next = std::ranges::find(pending, stride, [&](int axis) { return view->strides[axis]; });
    if (next == pending.end()) return std::nullopt;
    index[*next] = pending.size() == 1 ? rest : rest % shape[*next];
    rest = rest / shape[*next];
    stride = stride * shape[*next];
    pending.erase(next);
  }
  return index;
}

}  // namespace

AxisOrder row_major(size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder order_for_reader(const Expr& load) {
  std::vector<std::optional<double>> keys;
  for (const Expr& position : load.args())
    keys.push_back(position.indices() == 0 ? std::nullopt : std::optional<double>(std::bit_width(position.indices())));
  return sorted_by(keys);
}

AxisOrder order_of_source(const Expr& load, const std::vector<Expr>& strides, size_t rank) {
  std::vector<std::optional<double>> keys(rank);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis].is(0)) continue;
    for (const Expr& index : find_all(load.arg(axis), ir::Op::index)) {
      const auto line = affine_in(load.arg(axis), index);
      const double step = magnitude(strides[axis]) * (line ? magnitude(line->stride) : 1);
      // An index that reaches the load only through data says little, and stays outside the rest.
      const double key = !line && load.arg(axis).has(ir::Op::load) ? -INFINITY : -step;
      keys[index.id()] = std::max(keys[index.id()].value_or(key), key);
    }
  }
  return sorted_by(keys);
}

AxisOrder order_of(const std::vector<Expr>& strides) {
  std::vector<std::optional<double>> keys;
  for (const Expr& stride : strides) keys.push_back(stride.is(0) ? std::nullopt : std::optional(-magnitude(stride)));
  return sorted_by(keys);
}

Layout lay_out(const ir::Shape& shape, const AxisOrder& order, int pitch) {
  Layout layout{std::vector<Expr>(shape.size(), 0), 1};
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis].is(1)) continue;
    layout.strides[*axis] = layout.count;
    layout.count = layout.count * ceil_div(shape[*axis], pitch) * pitch;
    pitch = 1;
  }
  return layout;
}

std::optional<ir::View> as_view(const Expr& offset, const ir::Shape& shape) {
  if (offset.has(ir::Op::load) || offset.has(ir::Op::reduce)) return std::nullopt;
  ir::View view{.offset = offset, .shape = shape};
  for (const Expr& index : indices_of(shape)) {
    const auto line = affine_in(view.offset, index);
    if (!line || line->stride.indices() != 0) return std::nullopt;
    view.offset = line->rest;
    view.strides.push_back(line->stride);
  }
  return view;
}

std::optional<ir::Index> invert(const Expr& offset, const ir::Shape& shape, const Expr& count, const Expr& position) {
  // An offset that takes an index apart, as a partition into windows does, is affine in that index's digits.
  std::vector<ir::Shape> radices;
  ir::Shape digits;
  for (const Expr& index : indices_of(shape)) {
    radices.push_back(radices_of(index, offset));
    digits.insert(digits.end(), radices.back().begin(), radices.back().end());
  }
  const auto join = [&](std::span<const Expr> values) {
    ir::Index index;
    for (const ir::Shape& radix : radices) {
      index.push_back(flatten(values, radix));
      values = values.subspan(radix.size());
    }
    return index;
  };
  if (product(shape) != count || digits.size() > kMostDigits) return std::nullopt;
  const auto found = invert_affine(substitute(offset, join(indices_of(digits))), digits, position);
  return found ? std::optional(join(*found)) : std::nullopt;
}

}  // namespace stoker::passes
