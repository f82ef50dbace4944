#include "network/structure.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"

namespace stoker::network {
namespace {

constexpr int kNoNode = -1;

const Tensor& tensor_at(const Network& network, TensorId id) {
  STOKER_CHECK(id >= 0 && id < std::ssize(network.tensors), "the network refers to tensor {}, but has only {} tensors",
               id, network.tensors.size());
  return network.tensors[id];
}

using TensorSet = std::unordered_set<TensorId>;

TensorSet inputs_of(const Network& network) { return {network.inputs.begin(), network.inputs.end()}; }

void validate_tensors(const Network& network) {
  std::unordered_set<std::string_view> names;
  for (const Tensor& tensor : network.tensors) {
    STOKER_CHECK(tensor.name.empty() || names.insert(tensor.name).second, "two tensors are named '{}'", tensor.name);
    if (const auto& weights = tensor.weights) {
      const int64_t bytes = weights->count() * size_of(weights->dtype);
      STOKER_CHECK(weights->data.size() == bytes, "the weights '{}' need {} bytes, but have {}", tensor.name, bytes,
                   weights->data.size());
    }
  }
}

void validate_ports(const Network& network, std::span<const TensorId> ports, std::string_view kind) {
  std::set<TensorId> seen;
  for (const TensorId id : ports) {
    const Tensor& tensor = tensor_at(network, id);
    STOKER_CHECK(!tensor.name.empty(), "{} {} has no name", kind, seen.size());
    STOKER_CHECK(seen.insert(id).second, "'{}' is listed twice as an {}", tensor.name, kind);
  }
}

void validate_nodes(const Network& network);

void validate_subgraph(const Node& node, const Subgraph& subgraph) try {
  const Network& body = *subgraph.network;
  STOKER_CHECK(subgraph.first_capture >= 0 && subgraph.captures >= 0 && subgraph.captures <= std::ssize(body.inputs) &&
                   subgraph.first_capture <= std::ssize(node.inputs) - subgraph.captures,
               "it captures tensors that the node does not have");
  validate_tensors(body);
  validate_ports(body, body.inputs, "input");
  for (const TensorId id : body.outputs) tensor_at(body, id);
  validate_nodes(body);
} catch (const Error& error) {
  fail("a subgraph of {}: {}", describe(node), error.what());
}

void validate_node(const Network& network, const TensorSet& inputs, const Node& node) {
  for (const auto& [name, attribute] : node.attributes)
    if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) validate_subgraph(node, *subgraph);
  for (const TensorId id : node.inputs)
    if (id != kAbsent) tensor_at(network, id);
  for (const TensorId id : node.outputs) {
    if (id == kAbsent) continue;
    const Tensor& tensor = tensor_at(network, id);
    STOKER_CHECK(!tensor.weights && !inputs.contains(id), "{} makes '{}', which is already {}", describe(node),
                 tensor.name, tensor.weights ? "a weight" : "an input");
  }
}

void validate_nodes(const Network& network) {
  const TensorSet inputs = inputs_of(network);
  for (const Node& node : network.nodes) validate_node(network, inputs, node);
  topological_order(network);
}

}  // namespace

void validate(const Network& network) {
  validate_tensors(network);
  validate_ports(network, network.inputs, "input");
  validate_ports(network, network.outputs, "output");
  STOKER_CHECK(!network.outputs.empty(), "the network has no outputs");
  for (const TensorId id : network.inputs) {
    const Tensor& input = network.tensors[id];
    STOKER_CHECK(input.dtype && input.shape, "the input '{}' needs an element type and a rank", input.name);
    STOKER_CHECK(!input.weights, "'{}' is both an input and a weight", input.name);
    for (const Dimension& dimension : *input.shape)
      STOKER_CHECK(dimension.extent >= -1, "the input '{}' has the extent {}", input.name, dimension.extent);
  }
  validate_nodes(network);
}

std::string describe(const Node& node) {
  return fmt::format("node '{}' ({}{}{})", node.name, node.domain, node.domain.empty() ? "" : ".", node.op);
}

void for_each_node(const Network& network, const std::function<void(const Node&, const Node* owner)>& visit,
                   const Node* owner) {
  for (const Node& node : network.nodes) {
    visit(node, owner);
    for (const auto& [name, attribute] : node.attributes)
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute)) for_each_node(*subgraph->network, visit, &node);
  }
}

void Producers::index_new_nodes() {
  node_of_.resize(network_.tensors.size(), kNoNode);
  for (; indexed_nodes_ < std::ssize(network_.nodes); ++indexed_nodes_) {
    const Node& node = network_.nodes[indexed_nodes_];
    for (const TensorId id : node.outputs) {
      if (id == kAbsent) continue;
      const Tensor& tensor = tensor_at(network_, id);
      STOKER_CHECK(node_of_[id] == kNoNode, "'{}' is made by both {} and {}", tensor.name,
                   describe(network_.nodes[node_of_[id]]), describe(node));
      node_of_[id] = indexed_nodes_;
    }
  }
}

std::vector<int> Producers::schedule(std::span<const TensorId> wanted, const std::function<bool(TensorId)>& ready) {
  index_new_nodes();
  struct Visit {
    int node;
    size_t next_input = 0;
  };
  std::vector<Visit> path;
  std::unordered_map<int, bool> finished;
  std::vector<int> order;

  const auto enter = [&](TensorId id) {
    const Tensor& tensor = tensor_at(network_, id);
    if (ready(id)) return;
    const int node = node_of_[id];
    STOKER_CHECK(node != kNoNode, "{} needs '{}', which is not an input, a weight or the output of a node",
                 path.empty() ? "the network" : describe(network_.nodes[path.back().node]), tensor.name);
    const auto [entry, is_new] = finished.try_emplace(node, false);
    if (is_new) path.push_back({node});
    STOKER_CHECK(is_new || entry->second, "the network has a cycle through {}", describe(network_.nodes[node]));
  };

  for (const TensorId root : wanted) {
    enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const std::vector<TensorId>& inputs = network_.nodes[visit.node].inputs;
      if (visit.next_input == inputs.size()) {
        finished[visit.node] = true;
        order.push_back(visit.node);
        path.pop_back();
      } else if (const TensorId input = inputs[visit.next_input++]; input != kAbsent) {
        enter(input);
      }
    }
  }
  return order;
}

std::vector<int> topological_order(const Network& network) {
  const TensorSet inputs = inputs_of(network);
  std::vector<TensorId> wanted = network.outputs;
  std::vector<int> assertions;
  for (int position = 0; position < std::ssize(network.nodes); ++position) {
    const Node& node = network.nodes[position];
    if (node.op != "Assertion" || node.domain != "stoker") continue;
    assertions.push_back(position);
    wanted.insert(wanted.end(), node.inputs.begin(), node.inputs.end());
  }
  std::vector<int> order = Producers(network).schedule(
      wanted, [&](TensorId id) { return network.tensors[id].weights.has_value() || inputs.contains(id); });
  order.insert(order.end(), assertions.begin(), assertions.end());
  return order;
}

}  // namespace stoker::network
