#include "api/excerpt.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "network/structure.h"

namespace stoker::api {

using network::kAbsent;
using network::Network;
using network::TensorId;

Network excerpt(const Network& whole, std::span<const int> nodes, const TensorIds& inputs, const TensorIds& outputs) {
  Network part{.name = whole.name, .inputs = inputs, .outputs = outputs};
  TensorIds ids(whole.tensors.size(), kAbsent);
  const auto renumber = [&](TensorIds& list) {
    for (TensorId& id : list) {
      if (id == kAbsent) continue;
      if (ids[id] == kAbsent) {
        ids[id] = static_cast<TensorId>(part.tensors.size());
        part.tensors.push_back(whole.tensors[id]);
      }
      id = ids[id];
    }
  };
  renumber(part.inputs);
  for (const int position : nodes) {
    network::Node& node = part.nodes.emplace_back(whole.nodes[position]);
    renumber(node.inputs);
    renumber(node.outputs);
  }
  renumber(part.outputs);
  return part;
}

std::vector<int> nodes_between(const Network& whole, const TensorIds& parameters, const TensorIds& results) {
  const std::vector<int> order = network::Producers(whole).schedule(results, [&](TensorId id) {
    return whole.tensors[id].weights || std::ranges::count(parameters, id) + std::ranges::count(whole.inputs, id) > 0;
  });
  std::unordered_set<TensorId> inside(parameters.begin(), parameters.end());
  std::vector<int> between;
  for (const int position : order) {
    const network::Node& node = whole.nodes[position];
    if (std::ranges::none_of(node.inputs, [&](TensorId id) { return id != kAbsent && inside.contains(id); })) continue;
    inside.insert(node.outputs.begin(), node.outputs.end());
    between.push_back(position);
  }
  return between;
}

network::Subgraph body_between(const Network& whole, const TensorIds& parameters, const TensorIds& results,
                               TensorIds& operands) {
  const std::vector<int> nodes = nodes_between(whole, parameters, results);
  TensorIds inputs = parameters;
  std::unordered_set<TensorId> known(parameters.begin(), parameters.end());
  const int first_capture = static_cast<int>(operands.size());
  const auto capture = [&](TensorId id) {
    if (id == kAbsent || !known.insert(id).second) return;
    inputs.push_back(id);
    operands.push_back(id);
  };
  for (const int position : nodes) {
    std::ranges::for_each(whole.nodes[position].inputs, capture);
    known.insert(whole.nodes[position].outputs.begin(), whole.nodes[position].outputs.end());
  }
  std::ranges::for_each(results, capture);

  Network body = excerpt(whole, nodes, inputs, results);
  for (const TensorId id : body.inputs) body.tensors[id] = {.name = body.tensors[id].name};
  return {std::make_shared<const Network>(std::move(body)), first_capture,
          static_cast<int>(operands.size()) - first_capture};
}

}  // namespace stoker::api
