#include "passes/fusion/attention_result.h"

#include <algorithm>

#include "ir/levels.h"

namespace stoker::passes {

std::map<ir::Value, AttentionQuantiser> find_attention_quantisers(const ir::Graph& graph, const Fusion& fusion) {
  std::map<ir::Value, AttentionQuantiser> found;
  for (const ir::Value value : fusion.order) {
    const ir::Node& node = graph[value];
    if (!as_quantised(node) || node.stored || fusion.roots[value].part) continue;
    const auto level = as_quantised(fusion.roots[value].formulas[0].element);
    if (!level || level->zero != 0 || level->steps.op() != ir::Op::mul) continue;
    const ir::Expr& source = level->steps.arg(0);
    const auto factor = level->steps.arg(1).real();
    if (factor && source.op() == ir::Op::load && graph[source.id()].as<ir::Attention>() &&
        graph[source.id()].shape == node.shape && source == graph.at(source.id(), indices_of(node.shape)))
      found[source.id()] = {value, static_cast<float>(*factor)};
  }
  if (found.empty()) return found;

  std::map<ir::Value, int> readers;
  const auto count = [&](const Formula& formula) {
    for (const ir::Value value : loaded_ids(formula.element)) ++readers[value];
  };
  std::ranges::for_each(fusion.outputs, count);
  for (const ir::Value value : fusion.order) std::ranges::for_each(fusion.roots[value].formulas, count);
  std::erase_if(found, [&](const auto& entry) { return readers[entry.first] != 1; });
  return found;
}

}  // namespace stoker::passes
