#include "api/roles.h"

#include <map>
#include <string_view>

#include "network/structure.h"

namespace stoker::api {
namespace {

/// Whether the operand says how large the node's result is.
bool is_size(const network::Node& node, int position) {
  // The first and the last such operand.
  static const std::map<std::string_view, std::pair<int, int>> kSizes{
      {"ConstantOfShape", {0, 0}}, {"Expand", {1, 1}},    {"Linspace", {0, 0}},
      {"OneHot", {1, 1}},          {"Pad", {1, 1}},       {"Range", {0, 2}},
      {"Reshape", {1, 1}},         {"Resize", {2, 3}},    {"Shuffle", {1, 1}},
      {"Slice", {1, 4}},           {"Split", {1, 1}},     {"Squeeze", {1, 1}},
      {"StridedSlice", {1, 4}},    {"Tile", {1, 1}},      {"TopK", {1, 1}},
      {"Unsqueeze", {1, 1}},       {"Assertion", {0, 0}}, {"Upsample", {1, 1}}};
  if (const auto count = node.attributes.find("shape_inputs"); node.applicant && count != node.attributes.end())
    return position + std::get<int64_t>(count->second) >= node.inputs.size();
  const auto found = kSizes.find(node.op);
  return found != kSizes.end() && position >= found->second.first && position <= found->second.second;
}

}  // namespace

std::vector<Role> roles_in(const network::Network& network) {
  std::vector<Role> roles(network.tensors.size());
  for (const network::TensorId output : network.outputs) roles[output].is_computed_with = true;
  const std::vector<int> order = topological_order(network);
  for (auto position = order.rbegin(); position != order.rend(); ++position) {
    const network::Node& node = network.nodes[*position];
    if (node.op == "Shape" || node.op == "Size") continue;
    const auto add = [&](Role& role, const Role& more) {
      role = {role.decides_shape || more.decides_shape, role.is_computed_with || more.is_computed_with};
    };
    Role results;
    for (const network::TensorId output : node.outputs)
      if (output != network::kAbsent) add(results, roles[output]);
    for (int operand = 0; operand < node.inputs.size(); ++operand)
      if (const network::TensorId id = node.inputs[operand]; id != network::kAbsent)
        add(roles[id], is_size(node, operand) ? Role{.decides_shape = true} : results);
  }
  return roles;
}

}  // namespace stoker::api
