// Operators that slide a window over the spatial axes.
#include <algorithm>

#include "ir/calls.h"
#include "ops/table.h"
#include "ops/windows.h"

namespace stoker::ops {
namespace {

using ir::Window;
using ir::WindowAxis;

Results conv(Node& node) {
  const Tensor x = node.real_input(0);
  const Tensor weights = node.input(1);
  const std::optional<Tensor> bias = node.optional_input(2);
  common_type({x, weights, bias.value_or(x)});
  const ir::Conv geometry{sliding_window(node, x, weights), group_count(node, weights)};
  node.require_equal(x.extent(1), weights.extent(1) * geometry.groups, "the channels of the input and of the weights");
  for (int k = 2; const WindowAxis& axis : geometry.window) require_room(node, x, axis.output_extent(x.extent(k++)));
  if (bias) node.require_shape(*bias, {weights.extent(0)}, "the bias");
  return node.wrap(ir::conv(node.graph(), x.value(), weights.value(), value_of(bias), geometry));
}

/// The spatial extents of a transposed convolution. Where those are prescribed, it sets the window's padding to suit.
Shape transposed_extents(Node& node, const Tensor& x, Window& window) {
  const Node::Ints extra = per_axis(node, "output_padding", window.size(), 0);
  const Node::Ints stated = node.integers("output_shape", Node::Ints{});
  STOKER_CHECK(stated.empty() || stated.size() == window.size() || stated.size() == x.rank(),
               "'output_shape' does not fit {}", x.describe());
  Shape extents;
  for (size_t k = 0; k < window.size(); ++k) {
    WindowAxis& axis = window[k];
    const Expr& input = x.shape()[2 + k];
    const Expr full = (input - 1) * axis.stride + reach(axis) + extra[k];
    if (stated.empty() && !auto_pad(node).starts_with("SAME")) {
      extents.push_back(full - axis.before - axis.after);
    } else {
      extents.push_back(stated.empty() ? input * axis.stride : stated[stated.size() - window.size() + k]);
      share_padding(node, axis, maximum(full - extents[k], 0));
    }
    node.require(less(0, extents[k]), "the padding leaves no output");
  }
  return extents;
}

/// Outputs at the same phase of the stride use the same taps. So this is a plain convolution with a filter for each
/// phase, whose results are then interleaved, and no work is spent on the gaps between inputs.
Results conv_transpose(Node& node) {
  const Tensor x = node.real_input(0);
  const Tensor weights = node.input(1);
  const std::optional<Tensor> bias = node.optional_input(2);
  const DType dtype = common_type({x, weights, bias.value_or(x)});
  Window window = stated_window(node, x, weights);
  const Shape extents = transposed_extents(node, x, window);
  ir::Conv plain{.groups = group_count(node, weights)};
  const Expr inputs_per_group = weights.extent(0) / plain.groups;
  const Expr channels = weights.extent(1) * plain.groups;
  node.require_equal(x.extent(1), weights.extent(0), "the channels of the input and of the weights");
  if (bias) node.require_shape(*bias, {channels}, "the bias");

  Shape phases;
  Shape taps;
  for (const WindowAxis& axis : window) {
    const int64_t size = (reach(axis) + axis.stride - 1) / axis.stride;
    plain.window.push_back({.size = size, .before = size - 1, .after = size - 1});
    phases.emplace_back(axis.stride);
    taps.emplace_back(size);
  }
  const Shape filters = join({{plain.groups}, phases, {weights.extent(1)}});
  const Tensor phased = node.map(dtype, join({{product(filters), inputs_per_group}, taps}), [&](const Index& i) {
    const Index filter = unflatten(i[0], filters);
    Index source{filter[0] * inputs_per_group + i[1], filter.back()};
    Expr exists = ir::truth(true);
    for (size_t k = 0; k < window.size(); ++k) {
      const Expr offset = (taps[k] - 1 - i[2 + k]) * window[k].stride + filter[1 + k];
      exists = both(exists, both(equal(offset % window[k].dilation, 0), less(offset, reach(window[k]))));
      source.push_back(offset / window[k].dilation);
    }
    return select(exists, weights(source), 0);
  });
  const Tensor y = node.wrap(ir::conv(node.graph(), x.value(), phased.value(), {}, plain));

  return node.map(dtype, join({{x.extent(0), channels}, extents}), [&](const Index& i) {
    Index phase;
    Index place;
    Expr reached = ir::truth(true);
    for (size_t k = 0; k < window.size(); ++k) {
      const Expr position = i[2 + k] + window[k].before;
      phase.push_back(position % window[k].stride);
      place.push_back(position / window[k].stride);
      reached = both(reached, less(place[k], y.shape()[2 + k]));
    }
    const Expr filter = flatten(join({{i[1] / weights.extent(1)}, phase, {i[1] % weights.extent(1)}}), filters);
    const Expr total = select(reached, y(join({{i[0], filter}, place})), 0);
    return bias ? total + (*bias)({i[1]}) : total;
  });
}

class Pool {
 public:
  Pool(Node& node, const Tensor& x) : x_(x), window_(sliding_window(node, x)), shape_(part(x.shape(), 0, 2)) {
    const bool round_up = node.flag("ceil_mode") && auto_pad(node) == "NOTSET";
    for (const WindowAxis& axis : window_) {
      const Expr& input = x.shape()[shape_.size()];
      // Rounding up never adds a window that would start beyond the input.
      shape_.push_back(
          round_up ? minimum(axis.output_extent(input + axis.stride - 1), ceil_div(input + axis.before, axis.stride))
                   : axis.output_extent(input));
      require_room(node, x, shape_.back());
      sizes_.emplace_back(axis.size);
    }
  }

  const Shape& shape() const { return shape_; }

  /// Folds `term` over the input positions under the window of output `i`.
  Expr fold(Op combiner, const Index& i, const ir::Graph::Body& term) const {
    return reduce(combiner, product(sizes_), [&](const Expr& position) {
      const Index tap = unflatten(position, sizes_);
      Index source = i;
      Expr inside = ir::truth(true);
      for (size_t k = 0; k < window_.size(); ++k) {
        source[2 + k] = window_[k].source(i[2 + k], tap[k]);
        inside = both(inside, in_range(source[2 + k], x_.shape()[2 + k]));
      }
      const Expr value = term(source);
      return select(inside, value, identity_of(combiner, value.type()));
    });
  }

  /// How many taps of that window fall on the input, or on the input and its padding.
  Expr count(const Index& i, bool with_padding) const {
    Expr count = 1;
    for (size_t k = 0; k < window_.size(); ++k) {
      const WindowAxis& axis = window_[k];
      const auto taps_before = [&](const Expr& position) {
        return clamp(ceil_div(position - axis.source(i[2 + k], 0), axis.dilation), 0, axis.size);
      };
      const Expr& end = x_.shape()[2 + k];
      count = count * (with_padding ? taps_before(end + axis.after) : taps_before(end) - taps_before(0));
    }
    return count;
  }

 private:
  Tensor x_;
  Window window_;
  Shape shape_;
  Shape sizes_;
};

Results max_pool(Node& node) {
  const Tensor x = node.input(0);
  const Pool pool(node, x);
  const bool column_major = node.flag("storage_order");
  const Tensor y = node.map(x.dtype(), pool.shape(), [&](const Index& i) { return pool.fold(Op::max, i, x); });
  if (!node.wants_output(1)) return y;

  return {y, node.map(DType::i64, pool.shape(), [&](const Index& i) {
            const Expr first = pool.fold(Op::min, i, [&](const Index& source) {
              return select(less(x(source), y(i)), x.count(), flatten(source, x.shape()));
            });
            if (!column_major) return first;
            Index place = unflatten(first, x.shape());
            Shape shape = x.shape();
            std::reverse(place.begin() + 2, place.end());
            std::reverse(shape.begin() + 2, shape.end());
            return flatten(place, shape);
          })};
}

Results average_pool(Node& node) {
  const Tensor x = node.real_input(0);
  const Pool pool(node, x);
  return node.map(x.dtype(), pool.shape(), [&](const Index& i) {
    return average(pool.fold(Op::add, i, x), pool.count(i, node.flag("count_include_pad")));
  });
}

Results lp_pool(Node& node) {
  const Tensor x = node.real_input(0);
  const Pool pool(node, x);
  const int64_t p = node.integer("p", 2);
  return node.map(x.dtype(), pool.shape(), [&](const Index& i) {
    return lp_root(pool.fold(Op::add, i, [&](const Index& source) { return lp_term(x(source), p); }), p);
  });
}

}  // namespace

Family convolution_operators() {
  return {
      {"AveragePool", average_pool}, {"Conv", conv},        {"ConvTranspose", conv_transpose},
      {"LpPool", lp_pool},           {"MaxPool", max_pool},
  };
}

}  // namespace stoker::ops
