#include "cuda/tactics/unfolded_operand.h"

#include <fmt/format.h>

#include <algorithm>

#include "cuda/codegen/source.h"
#include "cuda/tactics/instantiation.h"

namespace stoker::cuda {
namespace {

/// The greatest power of two, up to 16 bytes' worth, that divides all the terms.
int common_width(const std::vector<ir::Expr>& terms, DType dtype) {
  int width = 16 / size_of(dtype);
  for (const ir::Expr& term : terms)
    while (width > 1 && !ir::divisible(term, width)) width /= 2;
  return width;
}

bool is_padded(const UnfoldedAxis& axis) { return !axis.window.before.is(0) || !axis.window.after.is(0); }

/// Lays the tile's lines along whichever of the depth and the rows is contiguous.
void choose_loads(UnfoldedOperand& operand, const ir::Expr& batches) {
  std::vector<ir::Expr> terms{operand.view.offset};
  if (!batches.is(1)) terms.push_back(operand.batch_stride);
  for (const UnfoldedAxis& axis : operand.axes) {
    terms.push_back(axis.stride * axis.window.before);
    if (axis.window.size > 1) terms.push_back(axis.stride * axis.window.dilation);
  }
  if (operand.channel_stride.is(1) && !operand.channels.is(1)) {
    terms.push_back(operand.outer_stride);
    for (const UnfoldedAxis& axis : operand.axes)
      if (!axis.positions.is(1)) terms.push_back(axis.stride * axis.window.stride);
    operand.width = common_width(terms, operand.slot.dtype);
  } else {
    operand.transposed = operand.outer_stride.is(1) && size_of(operand.slot.dtype) > 1;  // ldmatrix cannot, on bytes
    if (!operand.transposed) return;
    terms.push_back(operand.channel_stride);
    const auto is_weight_axis = [](const UnfoldedAxis& axis) { return axis.positions.is(1) && !is_padded(axis); };
    if (std::ranges::all_of(operand.axes, is_weight_axis)) operand.width = common_width(terms, operand.slot.dtype);
  }
}

UnfoldedOperand as_matrix(const ir::Group& group, const ir::View& view, const ir::Expr& rows) {
  return {.view = view,
          .slot = group.slots[view.slot],
          .rows = rows,
          .channels = view.shape.back(),
          .batch_stride = view.strides[0],
          .outer_stride = view.strides[1],
          .channel_stride = view.strides.back()};
}

UnfoldedOperand unfold_a(const ir::Group& group, const ir::Product& product) {
  const ir::View& a = product.a;
  UnfoldedOperand operand = as_matrix(group, a, group.domain[1]);
  if (!product.window.empty()) {
    operand.channels = product.b.shape.back();
    operand.batch_stride = operand.channels * operand.channel_stride;
    operand.outer_stride = a.strides[0];
  }
  for (size_t i = 0; i < product.window.size(); ++i) {
    const ir::WindowAxis& window = product.window[i];
    operand.axes.push_back({window, window.output_extent(a.shape[1 + i]), a.shape[1 + i], a.strides[1 + i]});
  }
  choose_loads(operand, group.domain[0]);
  return operand;
}

UnfoldedOperand unfold_b(const ir::Group& group, const ir::Product& product) {
  const ir::View& b = product.b;
  UnfoldedOperand operand = as_matrix(group, b, group.domain[2]);
  for (size_t i = 0; i < product.window.size(); ++i)
    operand.axes.push_back({{.size = product.window[i].size}, 1, b.shape[2 + i], b.strides[2 + i]});
  choose_loads(operand, group.domain[0]);
  return operand;
}

/// Taps that continue the channels' stride are just more channels, and cheaper so.
void merge_taps(UnfoldedOperand& weights) {
  for (; !weights.axes.empty() && weights.channels == weights.padded_channels; weights.axes.pop_back()) {
    const UnfoldedAxis& axis = weights.axes.back();
    if (weights.channels.is(1)) weights.channel_stride = axis.stride;
    if (axis.window.size > 1 && axis.stride != weights.channels * weights.channel_stride) return;
    weights.channels = weights.padded_channels = weights.channels * axis.window.size;
  }
}

}  // namespace

UnfoldedProduct unfold(const ir::Group& group, const ir::Product& product) {
  UnfoldedOperand a = unfold_a(group, product), b = unfold_b(group, product);
  if (product.packing) {
    a.padded_channels = a.channels;
    b.padded_channels = b.channels;
    return {a, b};
  }
  // No piece may span two taps.
  const int unit = std::max(a.transposed ? 1 : a.width, b.transposed ? 1 : b.width);
  a.padded_channels = b.padded_channels = ir::ceil_div(a.channels, unit) * unit;
  merge_taps(b);
  return {a, b};
}

ir::Expr UnfoldedOperand::depth() const {
  ir::Expr result = padded_channels;
  for (const UnfoldedAxis& axis : axes) result = result * axis.window.size;
  return result;
}

std::string UnfoldedOperand::print_layout(const std::string& name) const {
  return ConfigStruct(name)
      .type("Offset", slot.count.bounds().within(0, INT32_MAX / 2) ? DType::i32 : DType::i64)
      .number("kAxes", static_cast<int64_t>(axes.size()))
      .flag("kPadded", std::ranges::any_of(axes, is_padded))
      .flag("kTransposed", transposed)
      .number("kWidth", width)
      .flag("kRagged", !ir::divisible(transposed ? rows : channels, width))
      .flag("kConstant", slot.constant)
      .text();
}

std::string UnfoldedOperand::print() const {
  std::vector<std::string> printed_axes;
  for (const auto& [window, positions, extent, stride] : axes) {
    printed_axes.push_back(fmt::format("{{{}, {}, {}, {}, {}, {}, {}}}", print_int(positions), window.size,
                                       window.stride, window.dilation, print_int(window.before), print_int(extent),
                                       print_size(stride)));
  }
  return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}, {{{}}}}}", print_start(view), print_int(rows),
                     print_int(depth()), print_int(channels), print_int(padded_channels), print_size(batch_stride),
                     print_size(outer_stride), print_size(channel_stride), fmt::join(printed_axes, ", "));
}

}  // namespace stoker::cuda
