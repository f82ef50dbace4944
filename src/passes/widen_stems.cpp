// A 7x7 convolution of stride 2 over 3 channels would feed tensor cores 6 bytes at a time. Instead the image is
// repacked, with its padding, so that each stride-by-stride cell of pixels is one pixel of 12 channels, rounded up to
// 16. The window is then 4x4 at stride 1, and as the 4 cells of one of its rows are adjacent in memory, a view shows
// them as one pixel of 64 channels. That leaves a 4x1 convolution. A window that equals its stride leaves a 1x1.
#include <algorithm>

#include "ir/calls.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Shape;
using ir::Value;

constexpr int64_t kMostChannels = 4;

class Stem {
 public:
  Stem(ir::Graph& graph, const ir::Node& node)
      : graph_(graph), node_(node), window_(node.as<ir::Conv>()->window), image_(graph[node.operands[0]].shape) {
    for (const ir::WindowAxis& axis : window_) {
      cell_.emplace_back(axis.stride);
      taps_.push_back((axis.size + axis.stride - 1) / axis.stride);
    }
    // With the width innermost, a cell is read from the image in runs.
    cell_.insert(cell_.begin(), image_[1]);
    depth_ = ceil_div(product(cell_), 8) * 8;
  }

  Value widened() {
    ir::Conv geometry;
    for (const int64_t taps : taps_) geometry.window.push_back({.size = taps});
    geometry.window.back().size = 1;

    return conv(graph_, rows_of(cells()), weights(geometry.window), bias_of(node_), geometry);
  }

 private:
  /// [image, cells..., depth]
  Value cells() {
    Shape shape{image_[0]};
    for (size_t axis = 0; axis < window_.size(); ++axis) shape.push_back(node_.shape[axis + 2] + taps_[axis] - 1);
    shape.push_back(depth_);
    const Index index = indices_of(shape);
    const Index within = unflatten(index.back(), cell_);
    Index source{index[0], within[0]};
    Expr inside = less(index.back(), product(cell_));
    for (size_t axis = 0; axis < window_.size(); ++axis) {
      source.push_back(window_[axis].source(index[axis + 1], within[axis + 1]));
      inside = both(inside, in_range(source.back(), image_[axis + 2]));
    }
    return graph_.add({.dtype = node_.dtype,
                       .shape = shape,
                       .operation = ir::Map{select(inside, graph_.at(node_.operands[0], source), 0)},
                       .stored = true});
  }

  Value rows_of(Value cells) {
    Shape shape = graph_[cells].shape;
    shape.pop_back();
    shape.back() = node_.shape.back();
    shape.insert(shape.begin() + 1, depth_ * taps_.back());
    return graph_.map(node_.dtype, shape, [&](Index index) {
      const Expr channel = index[1];
      index.erase(index.begin() + 1);
      index.back() = index.back() + channel / depth_;
      index.push_back(channel % depth_);
      return graph_.at(cells, index);
    });
  }

  Value weights(const ir::Window& window) {
    Shape shape{node_.shape[1], depth_ * taps_.back()};
    for (const ir::WindowAxis& axis : window) shape.emplace_back(axis.size);
    return graph_.map(node_.dtype, shape, [&](Index index) {
      const Index within = unflatten(index[1] % depth_, cell_);
      Expr inside = less(index[1] % depth_, product(cell_));
      index.back() = index[1] / depth_;
      index[1] = within[0];
      for (size_t axis = 0; axis < window_.size(); ++axis) {
        index[axis + 2] = index[axis + 2] * window_[axis].stride + within[axis + 1];
        inside = both(inside, less(index[axis + 2], window_[axis].size));
      }
      return select(inside, graph_.at(node_.operands[1], index), 0);
    });
  }

  ir::Graph& graph_;
  const ir::Node& node_;
  const ir::Window& window_;
  const Shape& image_;
  Shape cell_;  ///< [channel, strides...]
  std::vector<int64_t> taps_;
  Expr depth_;
};

}  // namespace

void widen_stems(ir::Graph& graph, const Options& options) {
  if (!options.target.is_gpu()) return;
  Rewriter::run(graph, [&](Rewriter&, Value value) -> std::optional<Value> {
    const ir::Node& node = graph[value];
    const auto* call = node.as<ir::Conv>();
    if (call == nullptr || call->groups != 1 || call->window.empty()) return std::nullopt;
    const auto channels = graph[node.operands[0]].shape[1].integer();
    const auto is_dense = [](const ir::WindowAxis& axis) { return axis.dilation == 1 && axis.stride <= axis.size; };
    if (!channels || *channels < 1 || *channels > kMostChannels || call->window.back().size == 1 ||
        !std::ranges::all_of(call->window, is_dense))
      return std::nullopt;
    return Stem(graph, node).widened();
  });
}

}  // namespace stoker::passes
