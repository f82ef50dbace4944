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

struct Candidate {
  Expr lands_here;
  Expr update;
};

/// Each element looks through `count` updates for those that land on it, so the result never depends on timing.
Tensor accumulate(Node& node, const Tensor& x, const Expr& count,
                  const std::function<Candidate(const Index&, const Expr&)>& candidate) {
  const std::string_view reduction = scatter_reduction(node);
  const Op combiner = combiner_for(reduction, x.dtype());
  return node.map(x.dtype(), x.shape(), [&](const Index& i) {
    const Expr landed = reduce(combiner, count, [&](const Expr& k) {
      const auto [lands_here, update] = candidate(i, k);
      return select(lands_here, update, identity_of(combiner, update.type()));
    });
    const Expr total = ir::apply(combiner, {x(i), landed});
    if (reduction != "mean") return total;
    return total /
           cast(1 + sum(count, [&](const Expr& k) { return to_integer(candidate(i, k).lands_here); }), total.type());
  });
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
  return accumulate(node, x, updates.extent(axis), [&](const Index& i, const Expr& k) {
    const Index source = with(i, axis, k);
    Expr exists = ir::truth(true);
    for (int other = 0; other < x.rank(); ++other) exists = both(exists, less(source[other], updates.extent(other)));
    return Candidate{select(exists, equal(target(source)[axis], i[axis]), ir::truth(false)), updates(source)};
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
  return accumulate(node, x, product(tuples.grid()), [&](const Index& i, const Expr& k) {
    const Index which = unflatten(k, tuples.grid());
    const Index target = tuples.coordinates(which);
    Expr here = ir::truth(true);
    for (size_t axis = 0; axis < target.size(); ++axis) here = both(here, equal(target[axis], i[axis]));
    return Candidate{here, updates(join({which, part(i, target.size())}))};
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
  return node.map(common_type({cache, update}), cache.shape(), [&](const Index& i) {
    const Expr offset = starts ? i[axis] - (*starts)({i[0]}) : i[axis];
    const Expr source = circular ? offset % cache.extent(axis) : offset;
    return select(in_range(source, update.extent(axis)), update(with(i, axis, source)), cache(i));
  });
}

Results top_k(Node& node) {
  const Tensor x = node.input(0);
  const int axis = x.axis(node.integer("axis", -1));
  const Expr count = node.has("k") ? Expr(node.integer("k")) : to_integer(known_item(node.input(1)));
  node.disregard("sorted");  // a sorted answer is always allowed
  node.require(in_range(count, x.extent(axis) + 1),
               fmt::format("{} elements cannot be taken from axis {} of {}", ir::to_string(count), axis, x.describe()));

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
