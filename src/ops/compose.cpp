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
  Node inner(node.graph(), source, inputs);
  Results results = find_operator("", op)->lower(inner);
  inner.check_all_read();
  return results;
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
