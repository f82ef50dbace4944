// The attributes that describe a sliding window.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/window.h"
#include "ops/node.h"

namespace stoker::ops {

/// An attribute of `count` values. Each is at least `least`, which is also the default.
Node::Ints per_axis(Node& node, const std::string& name, size_t count, int64_t least);
std::string_view auto_pad(Node& node);
int64_t group_count(Node& node, const Tensor& weights);

/// How many input positions the window spans.
int64_t reach(const ir::WindowAxis& axis);
/// Splits padding between the two ends. The odd one goes at the start, but for SAME_UPPER.
void share_padding(Node& node, ir::WindowAxis& axis, const Expr& total);

/// A window of these sizes, with the strides, dilations and padding that the attributes give.
ir::Window window_of(Node& node, const Node::Ints& sizes);
/// The same, with the size of "kernel_shape", or of `weights` if there are any.
ir::Window stated_window(Node& node, const Tensor& x, const std::optional<Tensor>& weights);
/// The same, with the padding that "auto_pad" asks for.
ir::Window sliding_window(Node& node, const Tensor& x, const std::optional<Tensor>& weights = {});

void require_room(Node& node, const Tensor& x, const Expr& output_extent);

}  // namespace stoker::ops
