// Quantised weights that meet 16-bit activations stay packed on the GPU, and the product unpacks them.
#include <algorithm>

#include "passes/dequantised.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Value;

constexpr int64_t kLongestBlock = 1024;

/// The longest run of the depth that has one scale and one zero.
std::optional<int64_t> block_of(const Dequantised& weights, int64_t depth, const Expr& columns) {
  if (((weights.scale.indices() | weights.zero.indices()) & 1) == 0) return depth;
  for (int64_t block = kLongestBlock; block >= ir::Packing::kShortestBlock; block /= 2) {
    if (depth % block != 0) continue;
    const Index at = indices_of(ir::Shape{depth / block, columns, block});
    const auto varies = [&](const Expr& x) { return substitute(x, Index{at[0] * block + at[2], at[1]}).uses(at[2]); };
    if (!varies(weights.scale) && !varies(weights.zero)) return block;
  }
  return std::nullopt;
}

std::optional<Value> packed(ir::Graph& graph, ir::Node product, const Dequantised& weights) {
  const int64_t depth = graph[weights.levels].shape[0].bounds().high;
  const Expr columns = product.shape.back();
  const int64_t least = std::min(weights.bounds.low, weights.zero.bounds().low);
  const int64_t most = std::max(weights.bounds.high, weights.zero.bounds().high);
  const auto block = depth % ir::Packing::kShortestBlock == 0 ? block_of(weights, depth, columns) : std::nullopt;
  if (!block || is_real(graph[weights.levels].dtype) || most - least > 255) return std::nullopt;
  const ir::Packing packing{most - least < 16 ? 4 : 8, *block};

  const Value bytes = graph.map(DType::u8, {depth / packing.per_byte(), columns}, [&](const Index& index) {
    Expr byte = 0;
    for (int part = 0; part < packing.per_byte(); ++part) {
      const Expr level = graph.at(weights.levels, {index[0] * packing.per_byte() + part, index[1]});
      byte = byte + (level - least) * (1 << part * packing.bits);
    }
    return byte;
  });
  const Value keys = graph.map(DType::u32, {depth / *block, columns}, [&](const Index& index) {
    const Index first{index[0] * *block, index[1]};
    return ir::Packing::key_of(substitute(weights.scale, first), substitute(weights.zero, first) - least);
  });
  const Value bias =
      graph.map(DType::f32, {columns}, [&](const Index& index) { return bias_at(graph, product, index[0]); });
  product.operation = ir::MatMul{packing};
  product.operands = {product.operands[0], bytes, bias, keys};
  return graph.add(std::move(product));
}

}  // namespace

void pack_weights(ir::Graph& graph, const Options& options) {
  if (!options.target.is_gpu()) return;
  DequantisedFinder finder;
  Rewriter::run(graph, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& node = graph[value];
    if (!node.as<ir::MatMul>() || size_of(node.multiplies.value_or(node.dtype)) != 2 || is_thin_product(graph, node) ||
        rewriter.constants.contains(value) || graph[node.operands[1]].rank() != 2 ||
        !rewriter.constants.contains(node.operands[1]))
      return std::nullopt;
    const auto weights = finder.find(rewriter, node.operands[1]);
    return weights ? packed(graph, node, *weights) : std::nullopt;
  });
}

}  // namespace stoker::passes
