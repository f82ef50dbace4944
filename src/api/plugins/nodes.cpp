#include <algorithm>

#include "api/boundary.h"
#include "api/plugins/plugins.h"
#include "engine/profile.h"
#include "network/structure.h"
#include "plugin/applicant.h"

namespace stoker::api {
namespace {

using network::Network;
using network::Node;

/// Visits the node and those of its subgraphs. A subgraph may be shared, so it is replaced by an edited copy.
void edit_nodes(Node& node, const std::function<void(Node&)>& edit) {
  edit(node);
  for (auto& [name, attribute] : node.attributes) {
    auto* subgraph = std::get_if<network::Subgraph>(&attribute);
    if (subgraph == nullptr) continue;
    auto body = std::make_shared<Network>(*subgraph->network);
    for (Node& inner : body->nodes) edit_nodes(inner, edit);
    subgraph->network = std::move(body);
  }
}

/// Moves the inputs that an ONNX node marks as shape inputs to the end, and returns their number.
int64_t gather_shape_inputs(Node& node) {
  const auto marks = node.attributes.extract("tensorrt_plugin_shape_input_indices");
  if (!marks) return 0;
  const auto* positions = std::get_if<Extents>(&marks.mapped());
  STOKER_CHECK(positions != nullptr, "'{}' must be a list of integers", marks.key());
  std::vector<network::TensorId> inputs;
  for (int position = 0; position < node.inputs.size(); ++position)
    if (std::ranges::count(*positions, position) == 0) inputs.push_back(node.inputs[position]);
  for (const int64_t position : *positions) inputs.push_back(item_at(node.inputs, static_cast<int>(position), "input"));
  node.inputs = std::move(inputs);
  return std::ssize(*positions);
}

void look_up_plugin(Node& node, const Log& log) try {
  Node call = node;
  const int64_t shape_inputs = gather_shape_inputs(call);
  call.applicant = plugin::applicant_for(call, log);
  if (!call.applicant) return;
  if (const auto* older = std::get_if<nvinfer1::IPluginV2*>(&call.applicant->face()); older && built_in(**older))
    return;
  call.domain = "stoker";
  call.op = plugin::kOperator;
  call.opset = 1;
  call.attributes = {{"shape_inputs", shape_inputs}};
  std::erase(call.inputs, network::kAbsent);
  node = std::move(call);
} catch (const Error& error) {
  fail("{}: {}", describe(node), error.what());
}

/// One profile that holds all the others, with the first one's optimum.
std::vector<network::Profile> joined(const std::vector<network::Profile>& profiles) {
  if (profiles.empty()) return {};
  network::Profile all = profiles[0];
  for (const network::Profile& profile : profiles) {
    for (const auto& [name, range] : profile) {
      network::ShapeRange& wide = all.try_emplace(name, range).first->second;
      std::ranges::transform(wide.min, range.min, wide.min.begin(), std::ranges::min);
      std::ranges::transform(wide.max, range.max, wide.max.begin(), std::ranges::max);
    }
  }
  return {all};
}

}  // namespace

std::vector<ops::Blocker> look_up_plugins(Network& network, bool overrides, const Log& log) {
  std::vector<ops::Blocker> blockers;
  for (int position = 0; position < network.nodes.size(); ++position) {
    try {
      edit_nodes(network.nodes[position], [&](Node& node) {
        if (overrides || !ops::supports(node.domain, node.op)) look_up_plugin(node, log);
      });
    } catch (const Error& error) {
      blockers.push_back({position, error.what()});
    }
  }
  return blockers;
}

void seal_plugins(Network& network, const network::BuildOptions& options) {
  std::vector<plugin::Applicant*> applicants;
  for_each_node(network, [&](const Node& node, const Node*) {
    if (node.applicant) applicants.push_back(node.applicant.get());
  });
  if (applicants.empty()) return;

  network::validate(network);
  engine::symbolic_profiles(network, options.profiles,
                            options.shape_values);  // so that a fault is told of the profile that has it
  const engine::SymbolicProfile profile =
      engine::symbolic_profiles(network, joined(options.profiles), joined(options.shape_values))[0];
  for (plugin::Applicant* applicant : applicants) applicant->restart(profile.optimum);
  ops::lower(network, profile.shapes, profile.values);

  int count = 0;
  for (Node& outer : network.nodes) {
    edit_nodes(outer, [&](Node& node) {
      const std::shared_ptr<plugin::Applicant> applicant = std::move(node.applicant);
      if (const auto record = applicant ? applicant->record(count++) : std::nullopt)
        node.attributes.merge(to_attributes(*record));
    });
  }
}

}  // namespace stoker::api
