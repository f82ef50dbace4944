// Operators that read or write at places that data names.
#include "ir/calls.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

/// Clamping keeps an index in range only if there is a range.
void require_elements(Node& node, const Expr& extent, const Tensor& positions) {
  node.require(either(less(0, extent), equal(positions.count(), 0)),
               "there are indices, but the axis that they index is empty");
}

Results gather(Node& node) {
  const Tensor x = node.input(0);
  const Tensor positions = node.input(1);
  const int axis = x.axis(node.integer("axis", 0));
  const int end = axis + positions.rank();
  require_elements(node, x.extent(axis), positions);
  return node.map(
      x.dtype(), join({part(x.shape(), 0, axis), positions.shape(), part(x.shape(), axis + 1)}), [&](const Index& i) {
        return x(join({part(i, 0, axis), {confine(positions(part(i, axis, end)), x.extent(axis))}, part(i, end)}));
      });
}

/// The axis along which `positions` name elements of `x`. On the others, they must lie within it.
int element_axis(Node& node, const Tensor& x, const Tensor& positions) {
  STOKER_CHECK(positions.rank() == x.rank(), "the indices {} and the data {} differ in rank", positions.describe(),
               x.describe());
  const int axis = x.axis(node.integer("axis", 0));
  require_elements(node, x.extent(axis), positions);
  for (int other = 0; other < x.rank(); ++other)
    if (other != axis)
      node.require(less_equal(positions.extent(other), x.extent(other)),
                   fmt::format("the indices {} reach beyond the data {}", positions.describe(), x.describe()));
  return axis;
}

Results gather_elements(Node& node) {
  const Tensor x = node.input(0);
  const Tensor positions = node.input(1);
  const int axis = element_axis(node, x, positions);
  return node.map(x.dtype(), positions.shape(),
                  [&](const Index& i) { return x(with(i, axis, confine(positions(i), x.extent(axis)))); });
}

/// A tensor whose last axis holds coordinates into the axes of `x` from `first` on.
class Tuples {
 public:
  Tuples(Node& node, const Tensor& x, const Tensor& tuples, int first)
      : x_(x), tuples_(tuples), first_(first), length_(known(tuples.extent(-1), "the last extent of the indices")) {
    STOKER_CHECK(first >= 0 && first < tuples.rank() && first + length_ <= x.rank(),
                 "the indices {} do not fit the data {}", tuples.describe(), x.describe());
    for (int axis = 0; axis < first; ++axis)
      node.require_equal(x.extent(axis), tuples.extent(axis), "the batch extents");
    require_elements(node, product(part(x.shape(), first, first + length_)), tuples);
  }

  Shape grid() const { return part(tuples_.shape(), 0, tuples_.rank() - 1); }
  /// The shape of all the slices that the tuples name.
  Shape slices() const { return join({grid(), part(x_.shape(), first_ + length_)}); }

  Index coordinates(const Index& which) const {
    Index result;
    for (int k = 0; k < length_; ++k) result.push_back(confine(tuples_(join({which, {k}})), x_.extent(first_ + k)));
    return result;
  }

  /// Where in `x` an element of the slices lies.
  Index source(const Index& i) const {
    const int grid_rank = tuples_.rank() - 1;
    return join({part(i, 0, first_), coordinates(part(i, 0, grid_rank)), part(i, grid_rank)});
  }

 private:
  Tensor x_;
  Tensor tuples_;
  int first_;
  int64_t length_;
};

Results gather_nd(Node& node) {
  const Tensor x = node.input(0);
  const Tuples tuples(node, x, node.input(1), wrap_axis(node.integer("batch_dims", 0), x.rank()));
  return node.map(x.dtype(), tuples.slices(), [&](const Index& i) { return x(tuples.source(i)); });
}

std::string_view scatter_reduction(Node& node) {
  return node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

Op combiner_for(std::string_view reduction, DType dtype) {
  if (dtype == DType::boolean) return reduction == "add" || reduction == "max" ? Op::logical_or : Op::logical_and;
  return reduction == "mul" ? Op::mul : reduction == "max" ? Op::max : reduction == "min" ? Op::min : Op::add;
}

Tensor overwrite(Node& node, const Tensor& x, const Tensor& updates, const std::function<Index(const Index&)>& target) {
  const Tensor positions =
      node.map(DType::i64, updates.shape(), [&](const Index& i) { return flatten(target(i), x.shape()); });
  return node.wrap(ir::scatter(node.graph(), x.value(), positions.value(), updates.value()));
}

/// Updates, grouped by the place that they land on. Each place then folds its own, in a fixed order, so that no two
/// threads write one element and the result never depends on timing.
class Landings {
 public:
  /// `target({row, k})` is the place, one of `places` in its row, that update k of `count` lands on.
  Landings(Node& node, const Expr& rows, const Expr& count, const Expr& places, const ir::Graph::Body& target)
      : targets_(node.map(places.bounds().high <= INT32_MAX ? DType::i32 : DType::i64, {rows, count}, target)),
        order_(node.wrap(ir::sort(node.graph(), targets_.value(), count, {.descending = false}))),
        runs_(find_runs(node, places)) {}

  Expr count(const Expr& row, const Expr& place) const {
    return clamp(runs_({row, place, 1}) - runs_({row, place, 0}), 0, order_.extent(1));
  }
  /// Which update is number `k` of those that land on the place.
  Expr update(const Expr& row, const Expr& place, const Expr& k) const {
    return ranked(row, runs_({row, place, 0}) + k);
  }

 private:
  Expr ranked(const Expr& row, const Expr& rank) const {
    const Expr last = order_.extent(1) - 1;
    return clamp(order_({row, clamp(rank, 0, last)}), 0, last);
  }

  /// [row, place, 2]: where the place's run of the sorted updates starts and ends. The updates at its ends write
  /// that, and all others write zero to a spare place.
  Tensor find_runs(Node& node, const Expr& places) const {
    const Shape shape{order_.extent(0), places + 1, 2};
    const Shape ends = join({order_.shape(), {2}});
    const auto place = [&](const Index& i, const Expr& rank) { return targets_({i[0], ranked(i[0], rank)}); };
    const auto is_end = [&](const Index& i) {
      const Expr neighbour = i[1] + 2 * i[2] - 1;
      return negation(both(in_range(neighbour, ends[1]), equal(place(i, neighbour), place(i, i[1]))));
    };
    const Tensor zeros = node.map(DType::i64, shape, [](const Index&) { return 0; });
    const Tensor ranks = node.map(DType::i64, ends, [&](const Index& i) { return select(is_end(i), i[1] + i[2], 0); });
    return overwrite(node, zeros, ranks, [&](const Index& i) {
      return Index{i[0], select(is_end(i), place(i, i[1]), places), i[2]};
    });
  }

  Tensor targets_;
  Tensor order_;
  Tensor runs_;
};

/// `own`, combined with the `count` updates that land on it.
Expr accumulate(Node& node, const Expr& own, const Expr& count, const std::function<Expr(const Expr&)>& update) {
  const std::string_view reduction = scatter_reduction(node);
  const Op combiner = combiner_for(reduction, own.type());
  const Expr total = ir::apply(combiner, {own, reduce(combiner, count, update)});
  return reduction == "mean" ? total / cast(1 + count, total.type()) : total;
}

Results scatter_elements(Node& node) {
  const Tensor x = node.input(0);
  const Tensor positions = node.input(1);
  const Tensor updates = node.input(2);
  const int axis = element_axis(node, x, positions);
  common_type({x, updates});
  node.require_shape(updates, positions.shape(), "'updates'");
  const auto target = [&](const Index& i) { return with(i, axis, confine(positions(i), x.extent(axis))); };
  if (scatter_reduction(node) == "none") return overwrite(node, x, updates, target);
  if (updates.count().is(0)) return x;

  const Shape rows = with(updates.shape(), axis, 1);
  const Landings landings(node, product(rows), updates.extent(axis), x.extent(axis),
                          [&](const Index& i) { return target(with(unflatten(i[0], rows), axis, i[1]))[axis]; });
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    Expr has_updates = ir::truth(true);
    for (int other = 0; other < x.rank(); ++other)
      if (other != axis) has_updates = both(has_updates, less(i[other], rows[other]));
    const Expr row = flatten(with(i, axis, 0), rows);
    return accumulate(node, x(i), select(has_updates, landings.count(row, i[axis]), 0),
                      [&](const Expr& k) { return updates(with(i, axis, landings.update(row, i[axis], k))); });
  });
}

Results scatter_nd(Node& node) {
  const Tensor x = node.input(0);
  const Tuples tuples(node, x, node.input(1), 0);
  const Tensor updates = node.input(2);
  common_type({x, updates});
  node.require_shape(updates, tuples.slices(), "'updates'");
  if (scatter_reduction(node) == "none")
    return overwrite(node, x, updates, [&](const Index& i) { return tuples.source(i); });
  if (updates.count().is(0)) return x;

  const Shape grid = tuples.grid();
  const Shape places = part(x.shape(), 0, x.rank() + grid.size() - updates.rank());
  const Landings landings(node, 1, product(grid), product(places),
                          [&](const Index& i) { return flatten(tuples.coordinates(unflatten(i[1], grid)), places); });
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Expr place = flatten(i, places);
    return accumulate(node, x(i), landings.count(0, place), [&](const Expr& k) {
      return updates(join({unflatten(landings.update(0, place, k), grid), part(i, places.size())}));
    });
  });
}

Results tensor_scatter(Node& node) {
  const Tensor cache = node.input(0);
  const Tensor update = node.input(1);
  const std::optional<Tensor> starts = node.optional_input(2);
  const int axis = cache.axis(node.integer("axis", -2));
  const bool circular = node.choice("mode", {"linear", "circular"}) == "circular";
  node.require_shape(update, with(cache.shape(), axis, update.extent(axis)), "'update'");
  if (starts) node.require_shape(*starts, {cache.extent(0)}, "'write_indices'");
  common_type({cache, update});
  const Expr& length = cache.extent(axis);
  node.require(less_equal(update.extent(axis), length), "the update is longer than the cache");
  return overwrite(node, cache, update, [&](const Index& i) {
    const Expr position = starts ? i[axis] + (*starts)({i[0]}) : i[axis];
    return with(i, axis, circular ? position % length : clamp(position, 0, length - 1));
  });
}

Results top_k(Node& node) {
  const Tensor x = node.input(0);
  const int axis = x.axis(node.integer("axis", -1));
  const Expr k = node.has("k") ? Expr(node.integer("k")) : to_integer(known_item(node.input(1)));
  node.disregard("sorted");  // a sorted answer is always allowed
  node.require(both(less_equal(0, k), less_equal(k, x.extent(axis))),
               fmt::format("{} elements cannot be taken from axis {} of {}", ir::to_string(k), axis, x.describe()));
  const Expr count = node.extent(k, x.extent(axis), "K");

  const ir::Value best = ir::sort(node.graph(), x.swapped(axis, -1).value(), count, {node.flag("largest", true)});
  const Tensor positions = node.wrap(best).swapped(axis, -1);
  const Tensor values = node.map(x.dtype(), positions.shape(), [&](const Index& i) {
    return x(with(i, axis, clamp(positions(i), 0, x.extent(axis) - 1)));
  });
  return {values, positions};
}

}  // namespace

Family indexing_operators() {
  return {
      {"Gather", gather},
      {"GatherElements", gather_elements},
      {"GatherND", gather_nd},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TensorScatter", tensor_scatter},
      {"TopK", top_k},
  };
}

}  // namespace stoker::ops
