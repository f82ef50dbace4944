// How a network's nodes and tensors hang together.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "network/network.h"

namespace stoker::network {

/// Throws if an id is out of range, two tensors share a name, an input lacks its type or shape, a tensor has two
/// sources, or the outputs depend on a cycle or on a tensor that nothing makes.
void validate(const Network& network);

/// "node 'stem' (Conv)"
std::string describe(const Node& node);

/// Visits each node before those of its subgraphs. The owner is the node that holds the subgraph, or null.
void for_each_node(const Network& network, const std::function<void(const Node&, const Node* owner)>& visit,
                   const Node* owner = nullptr);

/// Which node makes each tensor. It keeps up with a network that grows.
class Producers {
 public:
  explicit Producers(const Network& network) : network_(network) {}

  /// The nodes that `wanted` depend on, each after those that feed it. The search ends at tensors that are `ready`.
  std::vector<int> schedule(std::span<const TensorId> wanted, const std::function<bool(TensorId)>& ready);

 private:
  void index_new_nodes();

  const Network& network_;
  std::vector<int> node_of_;
  int indexed_nodes_ = 0;
};

/// The nodes that the outputs depend on, each after those that feed it, and then the assertions with what they depend
/// on.
std::vector<int> topological_order(const Network& network);

}  // namespace stoker::network
