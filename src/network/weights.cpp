#include "network/weights.h"

#include <fmt/core.h>

#include <functional>

namespace stoker::network {
namespace {

using Visit = std::function<void(const std::string& name, Tensor& holder)>;

/// Subgraphs are shared, so each is copied before it is visited.
void visit_weights(Network& network, std::map<std::string, int>& uses, const Visit& visit) {
  for (Tensor& tensor : network.tensors) {
    if (!tensor.weights || tensor.name.empty()) continue;
    const int use = ++uses[tensor.name];
    visit(use == 1 ? tensor.name : fmt::format("{}#{}", tensor.name, use), tensor);
  }
  for (Node& node : network.nodes) {
    for (auto& [name, attribute] : node.attributes) {
      auto* subgraph = std::get_if<Subgraph>(&attribute);
      if (subgraph == nullptr) continue;
      const auto body = std::make_shared<Network>(*subgraph->network);
      visit_weights(*body, uses, visit);
      subgraph->network = body;
    }
  }
}

Network visited(Network network, const Visit& visit) {
  std::map<std::string, int> uses;
  visit_weights(network, uses, visit);
  return network;
}

}  // namespace

NamedWeights named_weights(const Network& network) {
  NamedWeights all;
  visited(network, [&](const std::string& name, const Tensor& holder) { all.emplace(name, *holder.weights); });
  return all;
}

NamedWeights weight_prototypes(const Network& network) {
  NamedWeights all;
  visited(network, [&](const std::string& name, const Tensor& holder) {
    all[name] = {is_stored_narrow(holder) ? DType::f32 : holder.weights->dtype, holder.weights->shape};
  });
  return all;
}

Network with_weights(Network network, const NamedWeights& replacements) {
  return visited(std::move(network), [&](const std::string& name, Tensor& holder) {
    if (const auto found = replacements.find(name); found != replacements.end()) holder.weights = found->second;
  });
}

}  // namespace stoker::network
