#include <algorithm>
#include <numeric>

#include "ir/calls.h"
#include "ir/views.h"
#include "passes/passes.h"
#include "passes/rewriter.h"
#include "passes/staged_norm.h"

namespace stoker::passes {
namespace {

using ir::Value;

constexpr int64_t kWidestHead = 128;
constexpr int64_t kFewestQueries = 4;
constexpr int64_t kFewestChannels = 8;
constexpr int kDeepestConcatenation = 256;

bool has_attention_kernel(const ir::Graph& graph, const ir::Node& node, const Options& options) {
  const DType type = node.dtype == DType::f32 ? options.narrow_type : node.dtype;
  const auto fits = [](const ir::Expr& head) {
    return head.integer() && head.bounds().within(8, kWidestHead) && divisible(head, 8);
  };
  // A kernel would divide by the sum of no keys' weights.
  const ir::Expr& keys = graph[node.operands[1]].shape[2];
  const bool has_keys = proved(less(0, keys)) || (!keys.is(0) && proved(less_equal(node.shape[2], keys)));
  const bool multiplies = type == DType::f16 || (type == DType::bf16 && options.target.has_bf16()) ||
                          (type == DType::f32 && options.target.has_tf32());
  if (options.target.is_gpu())
    return multiplies && fits(node.shape[3]) && fits(graph[node.operands[0]].shape[3]) && has_keys;
  // The CPU's kernel fills its vectors with queries.
  return options.optimise && type == DType::f32 && node.shape[2].bounds().high >= kFewestQueries && has_keys;
}

/// Whether generated code would run the product best. The CPU's kernel fills its vectors with depthwise channels.
bool is_left_to_its_body(const ir::Graph& graph, const ir::Node& product, const Options& options) {
  const auto* conv = product.as<ir::Conv>();
  const bool is_wide_depthwise = conv && conv->groups >= kFewestChannels && product.shape[1].is(conv->groups) &&
                                 ir::arithmetic_type(product.dtype) == DType::f32 &&
                                 graph[product.operands[1]].shape[1].is(1) && most_terms(graph, product) > 1;
  return is_thin_product(graph, product) && !(is_wide_depthwise && options.optimise && !options.target.is_gpu());
}

// Channels-last kernels read a filter's taps a vector of channels at a time.
void store_filters_channels_last(Rewriter& rewriter, Value conv) {
  ir::Graph& graph = rewriter.graph;
  const Value weights = graph[conv].operands[1];
  if (!rewriter.constants.contains(weights)) return;
  ir::Shape shape = graph[weights].shape;
  std::ranges::rotate(shape, shape.begin() + 1);
  ir::Index index = indices_of(shape);
  std::ranges::rotate(index, index.end() - 1);
  const Value packed = graph.add(
      {.dtype = graph[weights].dtype, .shape = shape, .operation = ir::Map{graph.at(weights, index)}, .stored = true});
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), -1);
  order[0] = static_cast<int>(order.size()) - 1;
  graph.edit(conv).operands[1] = transpose(graph, packed, order);
}

bool feeds_product(Rewriter& rewriter, Value value, int depth = 0) {
  return std::ranges::any_of(rewriter.users(value), [&](Value user) {
    if (user == Rewriter::kOutput) return false;
    const ir::Node& node = rewriter.graph[user];
    if (is_view(node) || node.as<ir::Concat>())
      return depth < kDeepestConcatenation && feeds_product(rewriter, user, depth + 1);
    return is_product(node) && !is_thin_product(rewriter.graph, node);
  });
}

// A concatenation that a product reads needs a buffer anyway, so its parts are written straight into that.
bool is_built_in_place(Rewriter& rewriter, Value concat, const Options& options) {
  const ir::Graph& graph = rewriter.graph;
  const auto source_of = [&](Value part) { return is_view(graph[part]) ? graph[part].operands[0] : part; };
  const std::vector<Value>& parts = graph[concat].operands;
  const bool rearranges_one =
      std::ranges::all_of(parts, [&](Value part) { return source_of(part) == source_of(parts[0]); });
  return options.optimise && !rearranges_one && !rewriter.constants.contains(concat) && feeds_product(rewriter, concat);
}

}  // namespace

void expand_attention(ir::Graph& graph, const Options& options) {
  Rewriter::run(graph, [&](Rewriter&, Value value) -> std::optional<Value> {
    if (!graph[value].as<ir::Attention>() || has_attention_kernel(graph, graph[value], options)) return std::nullopt;
    return body_of(graph, value);
  });
}

void expand_calls(ir::Graph& graph, const Options& options) {
  Rewriter::run(graph, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& node = graph[value];
    const bool expands = node.as<ir::Softmax>() || node.as<ir::Norm>() ||
                         (is_product(node) && is_left_to_its_body(graph, node, options)) ||
                         (node.as<ir::Concat>() && !is_built_in_place(rewriter, value, options));
    if (!expands) return std::nullopt;
    if (node.as<ir::Conv>()) store_filters_channels_last(rewriter, value);
    if (const auto staged = node.as<ir::Norm>() && options.optimise ? staged_norm(graph, value) : std::nullopt)
      return staged;
    const Value first_new = graph.size();
    const Value body = body_of(graph, value);
    if (body >= first_new) graph.edit(body).narrowed = node.narrowed;
    return body;
  });
}

}  // namespace stoker::passes
