// Operators that tell a tensor's shape, or give its elements another.
#include <algorithm>

#include "ir/flow.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

Results shape_of(Node& node) {
  const Tensor x = node.input(0);
  const auto bound = [&](const char* name, int64_t fallback) {
    const int64_t position = node.integer(name, fallback);
    return std::clamp<int64_t>(position < 0 ? position + x.rank() : position, 0, x.rank());
  };
  const Shape extents = part(x.shape(), bound("start", 0), bound("end", x.rank()));
  return node.wrap(node.graph().literal(DType::i64, {std::ssize(extents)}, extents));
}

Results size_of(Node& node) { return node.wrap(node.graph().literal(DType::i64, {}, {node.input(0).count()})); }

/// One extent may be -1, and takes what is left. If `zero_copies`, an extent of 0 stands for that of `x`.
Tensor reshape_to(Node& node, const Tensor& x, Shape shape, bool zero_copies) {
  const std::string mismatch = fmt::format("{} cannot take the shape {}", x.describe(), ir::to_string(shape));
  Exprs open;
  Expr open_axes = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    Expr& extent = shape[axis];
    // An extent that follows from other shapes is never meant as -1, and is kept free of that doubt.
    open.push_back(depends_on_data(node.graph(), extent) ? equal(extent, -1) : ir::truth(extent.is(-1)));
    open_axes = open_axes + to_integer(open[axis]);
    extent = select(open[axis], 1, extent);
    node.require(less_equal(0, extent), mismatch);
    if (zero_copies && axis < x.rank() && extent != x.extent(axis))
      extent = select(equal(extent, 0), x.extent(axis), extent);
  }
  const Expr rest = product(shape);
  node.require(either(equal(open_axes, 0), both(equal(open_axes, 1), less(0, rest))), mismatch);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!open[axis].is(0)) shape[axis] = select(open[axis], x.count() / rest, shape[axis]);
    if (depends_on_data(node.graph(), shape[axis]) && shape[axis].bounds().low < 0)
      shape[axis] = node.extent(shape[axis], proved(less(0, x.count())) ? x.count() : ir::kMostBoundExtent,
                                "each extent of the new shape");
  }
  node.require(equal(product(shape), x.count()), mismatch);
  return x.reshaped(std::move(shape));
}

Results reshape(Node& node) {
  return reshape_to(node, node.input(0), node.required_list("shape", 1), !node.flag("allowzero"));
}

Results flatten(Node& node) {
  const Tensor x = node.input(0);
  const int64_t position = node.integer("axis", 1);
  const int axis = position == x.rank() ? x.rank() : x.axis(position);
  return x.reshaped({product(part(x.shape(), 0, axis)), product(part(x.shape(), axis))});
}

Results squeeze(Node& node) {
  const Tensor x = node.input(0);
  const Node::Ints named = node.known_list("axes", 1).value_or(Node::Ints{});
  const std::vector<int> axes = wrap_axes(named, x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr is_one = equal(x.extent(axis), 1);
    if (named.empty() && !is_one.integer())
      throw Undecided(
          fmt::format("it names no axes, so its rank depends on whether axis {} of {} is 1, which cannot depend on "
                      "data or on a dynamic shape",
                      axis, x.describe()));
    if (named.empty() ? proved(is_one) : std::ranges::count(axes, axis) != 0)
      node.require(is_one, fmt::format("axis {} of {} is not 1", axis, x.describe()));
    else
      shape.push_back(x.extent(axis));
  }
  return x.reshaped(shape);
}

Results unsqueeze(Node& node) {
  const Tensor x = node.input(0);
  const std::optional<Node::Ints> named = node.known_list("axes", 1);
  STOKER_CHECK(named, "'axes' is missing");
  std::vector<int> axes = wrap_axes(*named, x.rank() + std::ssize(*named));
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return x.reshaped(shape);
}

Results transpose(Node& node) {
  const Tensor x = node.input(0);
  Node::Ints reversed = axis_range(0, x.rank());
  std::ranges::reverse(reversed);
  return x.transposed(node.integers("perm", reversed));
}

Results expand(Node& node) {
  const Tensor x = node.input(0);
  return x.broadcast_to(node.broadcast(x.shape(), node.shape_list("shape", 1)));
}

/// The layer API's transpose, reshape and transpose. The new shape is an attribute, or a second input.
Results shuffle(Node& node) {
  Tensor x = node.input(0);
  const bool zero_copies = node.flag("zero_is_placeholder", true);
  if (node.has("first_transpose")) x = x.transposed(node.integers("first_transpose"));
  if (const std::optional<Shape> shape = node.list("reshape", 1)) x = reshape_to(node, x, *shape, zero_copies);
  if (node.has("second_transpose")) x = x.transposed(node.integers("second_transpose"));
  return x;
}

/// Which of the channel axis's factors is outermost.
bool block_comes_first(Node& node) { return node.choice("mode", {"DCR", "CRD"}) == "DCR"; }

int64_t block_size(Node& node, const Tensor& x) {
  const int64_t block = node.integer("blocksize");
  STOKER_CHECK(x.rank() == 4 && block > 0, "expected 4 axes and a positive block size, but found {} and {}",
               x.describe(), block);
  return block;
}

Results depth_to_space(Node& node) {
  const Tensor x = node.input(0);
  const Expr block = block_size(node, x);
  const Expr channels = x.extent(1) / square(block);
  node.require_equal(channels * square(block), x.extent(1), "the channels of whole blocks and of the input");
  const bool block_first = block_comes_first(node);
  return node.map(x.dtype(), {x.extent(0), channels, x.extent(2) * block, x.extent(3) * block}, [&](const Index& i) {
    const Expr offset = i[2] % block * block + i[3] % block;
    return x(
        {i[0], block_first ? offset * channels + i[1] : i[1] * square(block) + offset, i[2] / block, i[3] / block});
  });
}

Results space_to_depth(Node& node) {
  const Tensor x = node.input(0);
  const Expr block = block_size(node, x);
  const Shape& in = x.shape();
  const Tensor blocks = reshape_to(node, x, {in[0], in[1], in[2] / block, block, in[3] / block, block}, false);
  return blocks.transposed(block_comes_first(node) ? Node::Ints{0, 3, 5, 1, 2, 4} : Node::Ints{0, 1, 3, 5, 2, 4})
      .reshaped({in[0], in[1] * square(block), in[2] / block, in[3] / block});
}

}  // namespace

Family shape_operators() {
  return {
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Reshape", reshape},
      {"Shape", shape_of},
      {"Shuffle", shuffle, "stoker"},
      {"Size", size_of},
      {"SpaceToDepth", space_to_depth},
      {"Squeeze", squeeze},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace stoker::ops
