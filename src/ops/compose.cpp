#include "ops/compose.h"

namespace stoker::ops {

Results call_for(int count, Node& node, std::string_view op, const Operands& inputs, Attributes attributes) {
  constexpr int kNewestOpset = 29;
  // Errors still name the user's node.
  const network::Node source{.name = node.source().name,
                             .domain = node.source().domain,
                             .op = node.source().op,
                             .opset = kNewestOpset,
                             .outputs = std::vector<network::TensorId>(count),
                             .attributes = std::move(attributes)};
  Items items;
  for (const std::optional<Tensor>& input : inputs) input ? items.emplace_back(*input) : items.emplace_back();
  Node inner(node.graph(), source, std::move(items));
  const std::vector<Tensor> results = find_operator("", op)->lower(inner).tensors();
  inner.check_all_read();
  return {results.begin(), results.end()};
}

Attributes hand_on(Node& node, std::initializer_list<const char*> names) {
  Attributes attributes;
  for (const char* name : names) {
    if (node.has(name)) attributes.emplace(name, node.source().attributes.at(name));
    node.disregard(name);
  }
  return attributes;
}

}  // namespace stoker::ops
