// Groups of a few channels would leave tensor cores, or vectors, nearly idle. Several are joined into one, with zero
// weights between them: more arithmetic, but at a speed where memory is the limit.
#include "ir/calls.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Value;

constexpr int64_t kMostChannels = 128;
constexpr int64_t kChannelMultiple = 16;

int64_t groups_to_join(int64_t groups, int64_t channels, const ir::Target& target) {
  const int64_t enough = target.is_gpu() ? 2 * kChannelMultiple : kChannelMultiple;
  if (!target.is_gpu() && channels >= enough) return 1;
  for (int64_t joined = 1; joined <= groups && joined * channels <= kMostChannels; ++joined) {
    const bool is_wide = joined * channels >= enough && joined * channels % kChannelMultiple == 0;
    if (groups % joined == 0 && (is_wide || joined == groups)) return joined;
  }
  return 1;
}

}  // namespace

void widen_groups(ir::Graph& graph, const Options& options) {
  Rewriter::run(graph, [&](Rewriter& rewriter, Value value) -> std::optional<Value> {
    const ir::Node& node = graph[value];
    if (!node.as<ir::Conv>() || !is_real(node.dtype) || !rewriter.constants.contains(node.operands[1]))
      return std::nullopt;
    ir::Conv geometry = *node.as<ir::Conv>();
    ir::Shape shape = graph[node.operands[1]].shape;
    const int64_t channels = shape[1].bounds().high;
    const int64_t joined = channels > 1 ? groups_to_join(geometry.groups, channels, options.target) : 1;
    if (joined == 1) return std::nullopt;

    const ir::Expr filters = shape[0] / geometry.groups;
    shape[1] = channels * joined;
    geometry.groups /= joined;
    const Value weights = graph.map(node.dtype, shape, [&](ir::Index index) {
      const ir::Expr is_own = equal(index[0] / filters % joined, index[1] / channels);
      index[1] = index[1] % channels;
      return select(is_own, graph.at(node.operands[1], index), 0);
    });
    return conv(graph, node.operands[0], weights, bias_of(node), geometry);
  });
}

}  // namespace stoker::passes
