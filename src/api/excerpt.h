// Parts of a network, as networks of their own.
#pragma once

#include <span>
#include <vector>

#include "network/network.h"

namespace stoker::api {

using TensorIds = std::vector<network::TensorId>;

/// These nodes, with only the tensors that they or the ports use.
network::Network excerpt(const network::Network& whole, std::span<const int> nodes, const TensorIds& inputs,
                         const TensorIds& outputs);

/// The nodes that depend on a parameter and that a result depends on, each after those that feed it.
std::vector<int> nodes_between(const network::Network& whole, const TensorIds& parameters, const TensorIds& results);

/// Those nodes as the body of another. What else they read is added to `operands`, which are that node's inputs.
network::Subgraph body_between(const network::Network& whole, const TensorIds& parameters, const TensorIds& results,
                               TensorIds& operands);

}  // namespace stoker::api
