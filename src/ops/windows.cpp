#include "ops/windows.h"

#include <algorithm>

namespace stoker::ops {

using ir::Window;
using ir::WindowAxis;

Node::Ints per_axis(Node& node, const std::string& name, size_t count, int64_t least) {
  Node::Ints values = node.integers(name, Node::Ints(count, least));
  STOKER_CHECK(values.size() == count, "'{}' has {} values, but needs {}", name, values.size(), count);
  for (const int64_t value : values)
    STOKER_CHECK(value >= least && value <= INT32_MAX, "'{}' holds {}, which is out of range", name, value);
  return values;
}

int64_t reach(const WindowAxis& axis) { return (axis.size - 1) * axis.dilation + 1; }

std::string_view auto_pad(Node& node) {
  return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

void share_padding(Node& node, WindowAxis& axis, const Expr& total) {
  axis.before = auto_pad(node) == "SAME_UPPER" ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

Window window_of(Node& node, const Node::Ints& sizes) {
  const size_t rank = sizes.size();
  const Node::Ints strides = per_axis(node, "strides", rank, 1);
  const Node::Ints dilations = per_axis(node, "dilations", rank, 1);
  Node::Ints pads = per_axis(node, "pads", 2 * rank, 0);
  if (auto_pad(node) != "NOTSET") std::ranges::fill(pads, 0);
  Window window;
  for (size_t k = 0; k < rank; ++k) window.push_back({sizes[k], strides[k], dilations[k], pads[k], pads[rank + k]});
  return window;
}

Window stated_window(Node& node, const Tensor& x, const std::optional<Tensor>& weights) {
  STOKER_CHECK(x.rank() >= 3, "expected a batch, channels and at least one spatial axis, but found {}", x.describe());
  const size_t rank = x.rank() - 2;
  Node::Ints sizes = per_axis(node, "kernel_shape", rank, 1);
  STOKER_CHECK(weights || node.has("kernel_shape"), "the attribute 'kernel_shape' is missing");
  if (weights) {
    STOKER_CHECK(weights->rank() == x.rank(), "the weights {} and the input {} differ in rank", weights->describe(),
                 x.describe());
    for (size_t k = 0; k < rank; ++k) {
      if (!node.has("kernel_shape")) sizes[k] = known(weights->shape()[2 + k], "the window's size");
      node.require_equal(sizes[k], weights->shape()[2 + k], "'kernel_shape' and the weights' extents");
    }
  }
  return window_of(node, sizes);
}

Window sliding_window(Node& node, const Tensor& x, const std::optional<Tensor>& weights) {
  Window window = stated_window(node, x, weights);
  for (int k = 2; WindowAxis & axis : window) {
    const Expr& extent = x.extent(k++);
    if (auto_pad(node).starts_with("SAME"))
      share_padding(node, axis, maximum((ceil_div(extent, axis.stride) - 1) * axis.stride + reach(axis) - extent, 0));
  }
  return window;
}

void require_room(Node& node, const Tensor& x, const Expr& output_extent) {
  node.require(less(0, output_extent), fmt::format("the window is larger than the padded input {}", x.describe()));
}

int64_t group_count(Node& node, const Tensor& weights) {
  const int64_t groups = node.integer("group", 1);
  STOKER_CHECK(groups > 0, "'group' must be positive, but is {}", groups);
  node.require(equal(weights.extent(0) % groups, 0),
               fmt::format("{} groups do not divide the weights {}", groups, weights.describe()));
  return groups;
}

}  // namespace stoker::ops
